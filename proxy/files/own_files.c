#include "files/own_files.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/bounds.h"
#include "base/file.h"
#include "base/path.h"
#include "files/processes.h"
#include "project/host_file.h"

#define WINDOW_NS (CLAIM_WINDOW_MS * UINT64_C(1000000))
#define TICK_NS   (FILE_TIME_LAG_MS * UINT64_C(1000000))

/* A name is known by its folder's inode, since the workload may rename the folder. */
static bool is_for_name(const struct claim *claim, const struct file_identity *folder,
                        const char *path)
{
    return file_is_same(&claim->call.folder, folder) &&
           strcmp(path_name(claim->path), path_name(path)) == 0;
}

static struct file_identity identify_folder_of(const char *path)
{
    AUTO_FREE char *folder = path_parent(path);

    return file_identify(AT_FDCWD, folder, 0, NULL);
}

static bool has_failed(const struct own_files *own, const struct claim *claim)
{
    FOR_EACH (failed, own->failed)
        if (is_for_name(failed, &claim->call.folder, claim->path))
            return true;
    return own->failed.count == CLAIMS_MAX;
}

/* Otherwise a loop of failing calls would have a claim ready whenever the user made the file. */
static void note_if_failed(struct own_files *own, const struct claim *claim)
{
    if (!claim->call.file.mode && !claim->has_existed && !has_failed(own, claim))
        VEC_PUSH(own->failed, (struct claim){.call = claim->call, .path = mem_strdup(claim->path)});
}

/* A claim on a new file takes the first one that was born during its call. */
static bool claim_takes(const struct own_files *own, struct claim *claim,
                        const struct file_identity *file)
{
    uint64_t time_ns = claim->call.time_ns;

    claim->has_existed = true;
    if (!claim->call.file.mode && !has_failed(own, claim) &&
        (!file->born_ns ||
         (file->born_ns + TICK_NS >= time_ns && file->born_ns <= time_ns + WINDOW_NS)))
        claim->call.file = *file;
    return file_is_same(&claim->call.file, file);
}

static bool is_claimed(struct own_files *own, const struct file_identity *folder, const char *path,
                       const struct file_identity *file)
{
    bool is_found = false;

    FOR_EACH (claim, own->claims) {
        if (!is_for_name(claim, folder, path) || !claim_takes(own, claim, file))
            continue;
        is_found = true;
        if (strcmp(claim->path, path) != 0) {
            free(claim->path);
            claim->path = mem_strdup(path);
        }
    }
    return is_found;
}

/* Whether the file had been left alone for long enough that keymoat has seen to it. */
static bool was_at_rest(const struct own_files *own, const struct file_identity *file,
                        uint64_t time_ns)
{
    return file->changed_ns < own->start_ns || file->changed_ns + WINDOW_NS < time_ns;
}

/* Opening a file that the user has just saved does not make it the workload's. */
static bool may_claim_existing(const struct own_files *own, const struct file_call *call,
                               const char *path)
{
    const struct file *judged = file_list_find(own->judged, path);

    FOR_EACH (content, own->contents)
        if (file_is_same(&content->file, &call->file) && content->file.size == call->file.size)
            return true;
    return judged && judged->state.inode == call->file.inode &&
           judged->state.size == call->file.size && was_at_rest(own, &call->file, call->time_ns);
}

static void add_call(struct own_files *own, const struct file_call *call, const char *path)
{
    bool is_own = call->kind != FILE_CALL_RENAME && call->file.mode &&
                  is_claimed(own, &call->folder, path, &call->file);
    bool is_new = call->kind == FILE_CALL_WRITE && !call->file.mode;

    FOR_EACH (claim, own->claims) {
        if (claim->call.thread != call->thread || claim->call.time_ns == call->time_ns)
            continue;
        claim->is_over = true;
        if (is_new && is_for_name(claim, &call->folder, path))
            note_if_failed(own, claim);
    }
    if (call->kind == FILE_CALL_REMOVE || !(is_own || is_new || call->kind == FILE_CALL_RENAME ||
                                            may_claim_existing(own, call, path)))
        return;
    if (own->claims.count == CLAIMS_MAX)
        own->has_missed_calls = true;
    else
        VEC_PUSH(own->claims, (struct claim){*call, mem_strdup(path), .is_due = true});
}

static void add_refusal(struct own_files *own, enum file_call_kind kind, const char *path)
{
    FOR_EACH (refused, own->refused)
        if (strcmp(refused->path, path) == 0)
            return;
    if (own->refused.count < REFUSED_CALLS_MAX)
        VEC_PUSH(own->refused, (struct refused_call){kind, mem_strdup(path)});
}

void own_files_receive(struct own_files *own)
{
    const size_t pipe_size = 64 * KIB;
    ssize_t count = read(own->calls, buf_reserve(&own->unparsed, pipe_size), pipe_size);
    struct file_call call;

    buf_commit(&own->unparsed, count > 0 ? (size_t)count : 0);
    while (buf_len(&own->unparsed) >= sizeof(call)) {
        struct slice rest = buf_slice(&own->unparsed);

        memcpy(&call, slice_take(&rest, sizeof(call)).ptr, sizeof(call));
        if (rest.len < call.path_size)
            return;

        AUTO_FREE char *path = slice_dup(slice_take(&rest, call.path_size));

        if (call.kind == FILE_CALL_UNOBSERVED)
            own->has_missed_calls = true;
        else if (call.kind == FILE_CALL_BESIDE_PROJECT || call.kind == FILE_CALL_READ_ONLY ||
                 call.kind == FILE_CALL_MOUNT_POINT)
            add_refusal(own, call.kind, path);
        else
            add_call(own, &call, path);
        buf_consume(&own->unparsed, sizeof(call) + call.path_size);
    }
}

/* A folder, or a file that cannot be read, is told apart by its inode. */
static struct own_content read_content(const char *path)
{
    AUTO_CLOSE int fd = host_file_open(path);
    CLEANUP(buf_wipe) struct buf bytes = {0};
    struct own_content content = {fd >= 0
                                      ? file_identify(fd, "", AT_EMPTY_PATH, NULL)
                                      : file_identify(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, NULL),
                                  0};

    if (fd >= 0 && (fd_read_all(fd, SECRET_FILE_MAX, &bytes) || errno == EFBIG))
        content.digest = slice_hash(buf_slice(&bytes)) ^ content.file.size;
    return content;
}

static bool is_remembered(const struct own_files *own, const struct own_content *content)
{
    FOR_EACH (known, own->contents)
        if (known->digest == content->digest &&
            (content->digest || file_is_same(&known->file, &content->file)))
            return true;
    return false;
}

static void remember(struct own_files *own, const struct own_content *content)
{
    FOR_EACH (known, own->contents)
        if (known->digest == content->digest && file_is_same(&known->file, &content->file))
            return;
    if (own->contents.count == CLAIMS_MAX) {
        own->contents.count = CLAIMS_MAX / 2;
        memmove(own->contents.items, own->contents.items + CLAIMS_MAX / 2,
                own->contents.count * sizeof(*own->contents.items));
    }
    VEC_PUSH(own->contents, *content);
}

static bool is_folder_rename(const struct claim *claim)
{
    return claim->call.kind == FILE_CALL_RENAME && S_ISDIR(claim->call.file.mode);
}

/* Whether the file is one that the workload could read already, in a folder that it has renamed. */
static bool came_with_folder(const struct own_files *own, const char *path,
                             const struct file_identity *file)
{
    FOR_EACH (claim, own->claims) {
        if (!is_folder_rename(claim) || !path_is_within(path, claim->path) ||
            !was_at_rest(own, file, claim->call.time_ns))
            continue;

        struct file_identity now = file_identify(AT_FDCWD, claim->path, AT_SYMLINK_NOFOLLOW, NULL);

        if (!now.mode || file_is_same(&claim->call.file, &now))
            return true;
    }
    return false;
}

bool own_files_contain(struct own_files *own, const char *path)
{
    struct file_identity folder = identify_folder_of(path);
    struct own_content content = read_content(path);

    own_files_receive(own); /* after the read, so as to have every call that led to it */
    return !content.file.mode || is_claimed(own, &folder, path, &content.file) ||
           is_remembered(own, &content) || came_with_folder(own, path, &content.file);
}

bool own_files_any_call_since(const struct own_files *own, uint64_t time_ns)
{
    struct stat info;

    return fstat(own->calls, &info) != 0 || file_state_of(&info).modified_ns >= time_ns;
}

/* For a claim whose call is over. False if it is to be kept. */
static bool settle(struct own_files *own, struct claim *claim, struct open_files *open_files,
                   bool is_late)
{
    struct file_identity folder = identify_folder_of(claim->path);

    /* These wait for the folder to be examined under its new name. */
    if (is_folder_rename(claim) || !file_is_same(&claim->call.folder, &folder))
        return is_late;

    struct file_identity file = file_identify(AT_FDCWD, claim->path, AT_SYMLINK_NOFOLLOW, NULL);

    if (!file.mode || !claim_takes(own, claim, &file))
        return true;
    if (!claim->is_due || open_files_contain(open_files, &file)) {
        claim->is_due = false;
        return false;
    }

    struct own_content content = read_content(claim->path);

    if (file_is_same(&content.file, &file))
        remember(own, &content);
    return content.file.mode || is_late;
}

bool own_files_settle(struct own_files *own, const struct strings *changed, uint64_t since_ns)
{
    CLEANUP(open_files_free) struct open_files open_files = {.init = own->init};
    size_t count = own->claims.count, kept = 0;
    AUTO_FREE bool *has_ended = mem_alloc(count + 1);
    bool is_waiting = false;

    /* First, because a call that is still under way has not opened its file yet. */
    FOR_EACH (claim, own->claims) {
        claim->is_over = claim->is_over || claim->call.time_ns + WINDOW_NS < since_ns ||
                         thread_has_left_call(own->init, claim->call.thread, claim->call.number);
        claim->is_due = claim->is_due || !changed || strings_contain(changed, claim->path);
    }
    for (size_t i = 0; i < count; i++) {
        struct claim *claim = &own->claims.items[i];

        has_ended[i] = claim->is_over &&
                       settle(own, claim, &open_files, claim->call.time_ns + WINDOW_NS < since_ns);
    }

    /* A call made meanwhile may continue one of these claims, or explain why its file has gone. */
    own_files_receive(own);
    for (size_t i = 0; i < own->claims.count; i++) {
        struct claim claim = own->claims.items[i];

        if (i >= count || !has_ended[i]) {
            is_waiting |= !claim.is_over || i >= count;
            own->claims.items[kept++] = claim;
            continue;
        }

        struct file_identity folder = identify_folder_of(claim.path);

        if (file_is_same(&claim.call.folder, &folder))
            note_if_failed(own, &claim);
        free(claim.path);
    }
    own->claims.count = kept;
    return is_waiting;
}

void own_files_free(struct own_files *own)
{
    FOR_EACH (claim, own->claims)
        free(claim->path);
    FOR_EACH (claim, own->failed)
        free(claim->path);
    FOR_EACH (refused, own->refused)
        free(refused->path);
    free(own->claims.items);
    free(own->failed.items);
    free(own->contents.items);
    free(own->refused.items);
    buf_free(&own->unparsed);
}
