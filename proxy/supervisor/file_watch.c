#include "supervisor/file_watch.h"

#include "base/bounds.h"

struct watched_file {
    struct hash_table_entry entry; /* its key is the path, with a terminator after it */
    struct file_stamp stamp;
};

static struct watched_file *file_of(struct hash_table_entry *entry)
{
    return entry ? CONTAINER_OF(entry, struct watched_file, entry) : NULL;
}

/* It takes no lock, not even the allocator's, since the loop may fork meanwhile. */
static void look_at_files(struct disk_job *job)
{
    struct file_watch *watch = CONTAINER_OF(job, struct file_watch, job);

    for (struct hash_table_entry *entry = watch->files.oldest; entry; entry = entry->newer)
        file_of(entry)->stamp = file_stamp_of(entry->key.ptr);
    if (watch->folder)
        folder_listing_read(&watch->listing, watch->folder);
}

/* A change counts once it has lasted from one look to the next. A file that is half written could
 * be a valid policy that lacks its `deny` rules. */
static void compare(const struct file_watch *watch, struct unit *unit)
{
    AUTO_BUF struct buf stamps = {0};
    bool has_changed = false;

    FOR_EACH (input, unit->latest->inputs) {
        const struct file_stamp *now =
            &file_of(hash_table_find(&watch->files, slice_of(input->path)))->stamp;

        /* It is said once that --policy-dir is away, and not for each of its files. */
        if (unit->is_confined && watch->listing.failure && strcmp(input->path, unit->file) == 0)
            continue;
        has_changed |= memcmp(now, &input->stamp, sizeof(*now)) != 0;
        PACK_VALUE(&stamps, *now);
    }

    uint64_t seen = has_changed ? slice_hash(buf_slice(&stamps)) : 0;

    if (has_changed && seen == unit->seen && unit->due != DUE_SIGNAL)
        unit->due = DUE_CHANGE;
    unit->seen = seen;
}

/* A hurried look comes too soon to show that any other change has lasted. */
static bool is_comparable(const struct file_watch *watch, const struct unit *unit)
{
    bool is_new = !unit->good && !unit->latest->error && !unit->seen;

    return !unit->is_loading && (is_new || !watch->is_hurried);
}

static bool on_looked(struct disk_job *job, struct error *error)
{
    struct file_watch *watch = CONTAINER_OF(job, struct file_watch, job);

    for (size_t i = 0; i < watch->versions.count; i++) {
        struct unit *unit = &watch->units->items[i];

        if (watch->versions.items[i] == unit->latest && is_comparable(watch, unit))
            compare(watch, unit);
    }
    for (struct hash_table_entry *entry = watch->files.oldest, *next; entry; entry = next) {
        next = entry->newer;
        free(file_of(entry));
    }
    hash_table_free(&watch->files);
    watch->files = (struct hash_table){0};
    FOR_EACH (version, watch->versions)
        version_release(version);
    watch->versions.count = 0;
    poll_timer_start(&watch->timer, RELOAD_CHECK_MS);
    if (!watch->is_hurried)
        return watch->looked(watch->owner, error);
    watch->is_hurried = false;
    return true;
}

static bool on_timer(void *owner, UNUSED struct error *error)
{
    struct file_watch *watch = owner;

    FOR_EACH (unit, *watch->units) {
        VEC_PUSH(watch->versions, version_hold(unit->latest));
        FOR_EACH (input, unit->latest->inputs)
            if (!hash_table_find(&watch->files, slice_of(input->path)))
                hash_table_add(&watch->files, &NEW(struct watched_file)->entry,
                               slice_of(input->path));
    }
    disk_thread_submit(&watch->thread, &watch->job);
    return true;
}

bool file_watch_open(struct file_watch *watch, struct poll_loop *loop, struct error *error)
{
    watch->job = (struct disk_job){.work = look_at_files, .done = on_looked};
    watch->timer = (struct poll_timer){.expired = on_timer, .owner = watch};
    if (watch->folder)
        folder_listing_open(&watch->listing);
    poll_loop_add_timer(loop, &watch->timer);
    poll_timer_start(&watch->timer, RELOAD_CHECK_MS);
    return poll_loop_add_disk(loop, &watch->thread, &watch->thread_finished, error);
}

void file_watch_hurry(struct file_watch *watch)
{
    watch->is_hurried = true;
    poll_timer_start(&watch->timer, 0);
}

void file_watch_close(struct file_watch *watch)
{
    disk_thread_close(&watch->thread);
    free(watch->versions.items);
    folder_listing_close(&watch->listing);
}
