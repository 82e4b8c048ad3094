/* A record is RECORD_HEADER and then, as base/pack.h writes them, its serial number, a count, and
 * each file's name and content.
 *
 * A worktree goes by its own record, and by any that was made later in another: so a version is
 * reviewed once, but one that has been replaced is not trusted again when a checkout brings it
 * back. A new worktree starts where the main one is. */
#include "project_policy/trust.h"

#include <errno.h>
#include <unistd.h>

#include "base/bounds.h"
#include "base/dir_walk.h"
#include "base/erase.h"
#include "base/file.h"
#include "base/path.h"
#include "project/baseline.h"
#include "project/host_file.h"
#include "project_policy/read.h"

#define RECORDS_FOLDER "trusted"
#define RECORD_HEADER  S("keymoat trust 1\n")

struct trust_record {
    char *worktree;
    uint64_t serial;
    struct project_files files; /* none if the record is damaged */
};

struct trust_records {
    struct trust_record *items;
    size_t count;
};

static void records_free(struct trust_records *records)
{
    FOR_EACH (record, *records) {
        free(record->worktree);
        project_files_free(&record->files);
    }
    free(records->items);
}

static bool decode(struct trust_record *record, struct slice bytes)
{
    struct unpacker in = {.rest = bytes};

    unpack_expect(&in, slice_skip(&in.rest, RECORD_HEADER));
    record->serial = unpack_number(&in);
    for (size_t left = unpack_count(&in); left; left--) {
        struct project_file file = {.name = unpack_string(&in, false)};

        buf_add(&file.content, unpack_bytes(&in));
        VEC_PUSH(record->files, file);
    }
    return unpack_is_whole(&in) && record->files.count &&
           strcmp(record->files.items->name, PROJECT_POLICY_NAME) == 0;
}

/* A name with a dot in it is a draft. */
static bool add_record(void *context, const char *folder, const char *name,
                       UNUSED unsigned char type)
{
    AUTO_FREE char *path = mem_format("%s/%s", folder, name);
    AUTO_BUF struct buf bytes = {0};
    struct error ignored;

    if (strchr(name, '.'))
        return false;

    struct trust_record record = {.worktree = mem_strdup(name)};

    if (!file_read(path, POLICY_BYTES_MAX, &bytes, &ignored) || !decode(&record, buf_slice(&bytes)))
        project_files_free(&record.files);
    VEC_PUSH(*(struct trust_records *)context, record);
    return false;
}

static struct trust_records list_records(const char *store_folder)
{
    AUTO_FREE char *folder = mem_format("%s/" RECORDS_FOLDER, store_folder);
    struct trust_records records = {0};

    dir_walk(folder, 1, add_record, &records);
    return records;
}

static struct trust_record *find_record(const struct trust_records *records, const char *worktree)
{
    FOR_EACH (record, *records)
        if (strcmp(record->worktree, worktree) == 0)
            return record;
    return NULL;
}

static bool write_record(const struct policy_trust *trust, uint64_t serial,
                         const struct project_files *files, struct error *error)
{
    AUTO_FREE char *folder = mem_format("%s/" RECORDS_FOLDER, trust->project.store);
    AUTO_FREE char *path = mem_format("%s/%s", folder, trust->worktree.text);
    AUTO_BUF struct buf bytes = {0};

    if (!files->count)
        return unlink(path) == 0 || errno == ENOENT || error_errno(error, "cannot remove %s", path);
    buf_add(&bytes, RECORD_HEADER);
    pack_number(&bytes, serial);
    pack_number(&bytes, files->count);
    FOR_EACH (file, *files) {
        pack_string(&bytes, file->name);
        pack_bytes(&bytes, buf_slice(&file->content));
    }
    return file_make_folders(folder, error) && file_replace(path, buf_slice(&bytes), 0600, error);
}

static bool has_policy(const char *folder)
{
    AUTO_FREE char *path = mem_format("%s/" PROJECT_POLICY_NAME, folder);

    return host_file_state(path).mode != 0;
}

/* A linked worktree that has never had a policy, as when it is not committed, uses the main one's.
 */
static void choose_folder(struct policy_trust *trust, const struct trust_records *records)
{
    const struct project *project = &trust->project;
    AUTO_FREE char *main = project_main_folder(project);
    bool uses_main = strcmp(main, project->top) != 0 && !has_policy(project->top) &&
                     !find_record(records, project->top_id.text) &&
                     folder_identify(main, &trust->worktree) &&
                     (has_policy(main) || find_record(records, trust->worktree.text));

    if (!uses_main)
        trust->worktree = project->top_id;
    project_files_free(&trust->files);
    trust->files.folder = mem_strdup(uses_main ? main : project->top);
    free(trust->path);
    trust->path = mem_format("%s/" PROJECT_POLICY_NAME, trust->files.folder);
}

/* Read into `now` the files that `wanted` names, for as long as they are the same. */
static bool read_if_same(struct project_files *now, const struct project_files *wanted)
{
    struct error ignored;

    FOR_EACH (file, *wanted)
        if (!project_policy_read_file(now, file->name, &ignored) ||
            !slice_equal(buf_slice(&now->items[now->count - 1].content), buf_slice(&file->content)))
            return false;
    return wanted->count > 0;
}

/* If the files are now as `record` has them, they become `trust->files`. */
static bool take_if_same(struct policy_trust *trust, const struct trust_record *record)
{
    struct project_files now = {.folder = mem_strdup(trust->files.folder)};
    bool is_same = read_if_same(&now, &record->files);

    project_files_free(is_same ? &trust->files : &now);
    if (is_same)
        trust->files = now;
    return is_same;
}

bool policy_trust_is_on_disk(const struct policy_trust *trust, const struct project_files *files)
{
    AUTO_PROJECT_FILES struct project_files now = {.folder = mem_strdup(trust->files.folder)};

    return strcmp(now.folder, files->folder) == 0 &&
           (files->count ? read_if_same(&now, files) : !has_policy(now.folder));
}

/* Returns the serial number of another worktree's record, if that is what gives the trust; or 0. */
static uint64_t judge(struct policy_trust *trust)
{
    CLEANUP(records_free) struct trust_records records = list_records(trust->project.store);

    choose_folder(trust, &records);

    struct trust_record *own = find_record(&records, trust->worktree.text);
    struct trust_record *last = own ? own : find_record(&records, path_name(trust->project.store));

    trust->state = TRUST_GIVEN;
    if (own && take_if_same(trust, own))
        return 0;
    FOR_EACH (record, records)
        if (record != own && (!last || record->serial >= last->serial) &&
            take_if_same(trust, record))
            return record->serial;
    trust->state = last && (own || has_policy(trust->files.folder)) ? TRUST_OUTDATED
                   : has_policy(trust->files.folder)                ? TRUST_NEVER_GIVEN
                                                                    : TRUST_NO_POLICY;
    if (trust->state == TRUST_OUTDATED) {
        last->files.folder = trust->files.folder;
        trust->files = last->files;
        last->files = (struct project_files){0};
    }
    return 0;
}

bool policy_trust_lock(struct policy_trust *trust, struct store *store, struct error *error)
{
    if (!project_register(&trust->project, error) ||
        !store_open(store, trust->project.store, error))
        return false;

    uint64_t serial = judge(trust);

    return !serial || write_record(trust, serial, &trust->files, error);
}

/* A file and its record change one after the other, under the lock. So a difference is believed
 * only with the lock. */
bool policy_trust_find(struct policy_trust *trust, const char *state_folder, const char *folder,
                       struct error *error)
{
    AUTO_STORE struct store store = STORE_CLOSED;

    *trust = (struct policy_trust){0};
    if (!project_find_at(&trust->project, state_folder, folder, error))
        return false;
    return (!judge(trust) && trust->state != TRUST_OUTDATED) ||
           policy_trust_lock(trust, &store, error);
}

static bool has_trusted_policy(const char *state_folder, const char *folder)
{
    AUTO_FREE char *git = mem_format("%s/.git", folder);
    AUTO_POLICY_TRUST struct policy_trust trust = {0};
    struct error ignored;

    return host_file_state(git).mode && !project_holds_home(folder) &&
           policy_trust_find(&trust, state_folder, folder, &ignored) &&
           (trust.state == TRUST_GIVEN || trust.state == TRUST_OUTDATED);
}

char *policy_trust_find_outer(const struct policy_trust *trust, const char *state_folder)
{
    char *folder = path_parent(trust->project.top);

    while (folder && !has_trusted_policy(state_folder, folder)) {
        AUTO_FREE char *tried = folder;

        folder = strcmp(tried, "/") != 0 ? path_parent(tried) : NULL;
    }
    return folder;
}

bool policy_trust_give(const struct policy_trust *trust, struct store *store,
                       const struct project_files *files, struct error *error)
{
    CLEANUP(records_free) struct trust_records records = list_records(store->folder);
    uint64_t latest = 0;

    FOR_EACH (record, records)
        latest = record->serial > latest ? record->serial : latest;
    if (!files->count)
        baseline_announce_content(store, trust->path, NULL);
    FOR_EACH (file, *files) {
        AUTO_FREE char *path = mem_format("%s/%s", files->folder, file->name);

        baseline_announce_content(store, path, &file->content);
    }
    return write_record(trust, latest + 1, files, error);
}

bool policy_trust_revoke(struct store *store, struct error *error)
{
    AUTO_FREE char *folder = mem_format("%s/" RECORDS_FOLDER, store->folder);

    return file_is_absent(folder) || erase_tree(folder, error);
}

bool policy_trust_is_pending(const struct policy_trust *trust, const char *state_folder,
                             const struct project_files *files)
{
    FOR_EACH (file, *files) {
        AUTO_FREE char *path = mem_format("%s/%s", files->folder, file->name);

        if (baseline_has_pending(state_folder, path, &file->content))
            return true;
    }
    return !files->count && baseline_has_pending(state_folder, trust->path, NULL);
}

void policy_trust_free(struct policy_trust *trust)
{
    project_free(&trust->project);
    project_files_free(&trust->files);
    free(STEAL(trust->path));
}
