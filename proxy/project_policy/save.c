#include "project_policy/save.h"

#include <unistd.h>

#include "base/bounds.h"
#include "base/file.h"
#include "project/host_file.h"
#include "project/restore.h"
#include "project_policy/edit.h"
#include "project_policy/read.h"
#include "project_policy/trust.h"

#define FIRST_LINES \
    S("# What programs may reach under keymoat. After an edit: keymoat trust\nversion: 1\n")

static bool begin(struct policy_trust *trust, struct store *store, const char *state_folder,
                  const char *working_folder, struct error *error)
{
    if (!policy_trust_find(trust, state_folder, working_folder, error))
        return false;
    if (project_holds_home(trust->files.folder))
        return error_set(error, "%s holds your home, and so is no project; change to one",
                         trust->files.folder);
    return policy_trust_lock(trust, store, error);
}

static bool check_not_pending(const struct policy_trust *trust, const struct store *store,
                              struct error *error)
{
    return !policy_trust_is_pending(trust, store->state_folder, &trust->files) ||
           error_set(error,
                     "%s has changed during a run that may have written it; review it with "
                     "'keymoat trust'",
                     trust->path);
}

static bool check_valid(const struct project_files *files, struct error *error)
{
    size_t size = 0;

    FOR_EACH (file, *files)
        size += buf_len(&file->content);
    if (size > PROJECT_POLICY_BYTES_MAX)
        return error_set(error, "the project's policy would be larger than the limit of %zu MiB",
                         PROJECT_POLICY_BYTES_MAX / MIB);

    AUTO_CONFIG struct config *config = project_policy_review(files, error);

    return config != NULL;
}

static bool replace_file(const char *path, struct slice content, struct error *error)
{
    mode_t mode = S_IFREG | (host_file_state(path).mode & ACCESSPERMS);
    AUTO_CLOSE int fd = restore_bytes(path, mode, content) ? host_file_open(path) : -1;

    return (fd >= 0 && fsync(fd) == 0) || error_errno(error, "cannot write %s", path);
}

static bool create_file(const char *path, struct slice content, struct error *error)
{
    AUTO_BUF struct buf written = {0};
    mode_t mask = umask(0);

    umask(mask);
    return file_create_once(path, content, DEFFILEMODE & ~mask, error) &&
           ((host_file_read(path, content.len, &written) &&
             slice_equal(buf_slice(&written), content)) ||
            error_set(error, "another program has just written %s; see 'keymoat trust'", path));
}

static bool write_policy(struct policy_trust *trust, struct store *store, struct slice content,
                         struct error *error)
{
    struct project_files *files = &trust->files;
    bool is_new = !files->count;

    if (is_new)
        VEC_PUSH(*files, (struct project_file){.name = mem_strdup(PROJECT_POLICY_NAME)});
    buf_clear(&files->items->content);
    buf_add(&files->items->content, content);
    return check_valid(files, error) &&
           (is_new ? create_file : replace_file)(trust->path, content, error) &&
           policy_trust_give(trust, store, files, error);
}

bool project_policy_save(const char *state_folder, const char *working_folder, const char *rule,
                         struct error *error)
{
    AUTO_POLICY_TRUST struct policy_trust trust = {0};
    AUTO_STORE struct store store = STORE_CLOSED;
    AUTO_BUF struct buf edited = {0};

    if (!begin(&trust, &store, state_folder, working_folder, error))
        return false;
    if (trust.state == TRUST_NEVER_GIVEN || trust.state == TRUST_OUTDATED)
        return error_set(error, "%s is not trusted as it is now; review it with 'keymoat trust'",
                         trust.path);

    struct slice text = trust.files.count ? buf_slice(&trust.files.items->content) : FIRST_LINES;

    return check_not_pending(&trust, &store, error) &&
           policy_edit_add_allow(&edited, text, trust.path, slice_of(rule), error) &&
           (slice_equal(text, buf_slice(&edited)) ||
            write_policy(&trust, &store, buf_slice(&edited), error));
}

bool project_policy_create(const char *state_folder, const char *working_folder,
                           struct slice content, struct error *error)
{
    AUTO_POLICY_TRUST struct policy_trust trust = {0};
    AUTO_STORE struct store store = STORE_CLOSED;
    AUTO_PROJECT_FILES struct project_files removed = {0};

    if (!begin(&trust, &store, state_folder, working_folder, error))
        return false;
    if (host_file_state(trust.path).mode)
        return error_set(error, "%s exists already", trust.path);
    removed = trust.files;
    trust.files = (struct project_files){.folder = mem_strdup(removed.folder)};
    return check_not_pending(&trust, &store, error) && write_policy(&trust, &store, content, error);
}
