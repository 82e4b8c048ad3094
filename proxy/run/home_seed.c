#include "run/home_seed.h"

#include <sys/stat.h>

#include "base/file.h"
#include "base/path.h"
#include "base/print.h"
#include "home/initial_files.h"
#include "supervisor/export_home.h"

bool home_seed_follows(const char *variable)
{
    for (const struct moved_folder *moved = export_home_moved_folders; moved->prefix; moved++)
        if (strcmp(moved->variable, variable) == 0)
            return true;
    return false;
}

static char *place_of(const char *home, const char *name)
{
    for (const struct moved_folder *moved = export_home_moved_folders; moved->prefix; moved++) {
        const char *folder = getenv(moved->variable);

        if (folder && *folder && slice_starts(slice_of(name), slice_of(moved->prefix)))
            return mem_format("%s/%s", folder, name + strlen(moved->replaced));
    }
    return mem_format("%s/%s", home, name);
}

/* A link is the user's doing, wherever it leads. */
static bool read_plain_file(const char *path, struct buf *out)
{
    struct error ignored;
    struct stat info;

    return lstat(path, &info) == 0 && S_ISREG(info.st_mode) &&
           file_read(path, POLICY_BYTES_MAX, out, &ignored);
}

static bool write_file(const char *path, struct slice text, struct error *error)
{
    AUTO_FREE char *folder = path_parent(path);

    return file_make_folders(folder, error) && file_replace_unsynced(path, text, error);
}

static bool seed(const char *home, const struct initial_file *file, const char *exported,
                 struct error *error)
{
    AUTO_FREE char *path = place_of(home, file->name);
    AUTO_FREE char *record = mem_format("%s/" EXPORT_HOME_RECORDS "/%s", home, file->name);
    AUTO_BUF struct buf present = {0}, last = {0};
    struct slice text = buf_slice(&file->text);

    if (lstat(path, &(struct stat){0}) == 0) {
        bool is_read = read_plain_file(path, &present);

        if (file->once || (is_read && slice_equal(buf_slice(&present), text)))
            return true;
        if (!is_read || !read_plain_file(record, &last) ||
            !slice_equal(buf_slice(&present), buf_slice(&last)))
            return error_set(error,
                             "%s is your own, and stays; to use the policy's, move it away, or "
                             "add what %s/home/%s has",
                             path, exported, file->name);
    }
    if (!write_file(path, text, error))
        return false;
    print_line(PRINT_NOTICE, "wrote %s for the gateway's policy; it stays afterwards", path);
    return write_file(record, text, error);
}

/* A variable leads git to its settings, so those need no file here. */
void home_seed(const struct tenant *tenant, const char *exported)
{
    CLEANUP(initial_files_free) struct initial_files files = {0};
    const char *home = getenv("HOME");
    struct error error;

    initial_files_add_policy(&files, &tenant->config->sandbox, tenant->keyring);
    FOR_EACH (file, files) {
        if (!buf_len(&file->text) || strcmp(file->name, EXPORT_HOME_GIT_SETTINGS) == 0)
            continue;
        if (!home || *home != '/')
            print_line(PRINT_ERROR, "warning: HOME names no folder, so ~/%s is not written",
                       file->name);
        else if (!seed(home, file, exported, &error))
            print_line(PRINT_ERROR, "warning: %s", error.text);
    }
}
