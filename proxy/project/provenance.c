#include "project/provenance.h"

#include <errno.h>
#include <fcntl.h>
#include <time.h>

#include "base/file.h"
#include "base/path.h"
#include "project/host_file.h"
#include "project/project.h"

/* In the state folder. */
#define NOTES_FOLDER "writable-since"

#define SECOND_NS UINT64_C(1000000000)

/* For free(); or NULL if `folder` is none. */
static char *note_of(const char *state_folder, const char *folder)
{
    struct folder_id id;

    return folder_identify(folder, &id)
               ? mem_format("%s/" NOTES_FOLDER "/%s", state_folder, id.text)
               : NULL;
}

/* The clock that stamps files moves in ticks, so the note is given the exact time. */
bool provenance_note_writable(const char *state_folder, const char *folder, struct error *error)
{
    AUTO_FREE char *path = note_of(state_folder, folder);
    AUTO_FREE char *notes = path ? path_parent(path) : NULL;
    struct timespec now;

    if (!path || !file_is_absent(path))
        return true;
    if (!file_make_folders(notes, error))
        return false;

    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

    clock_gettime(CLOCK_REALTIME, &now);
    return (fd < 0 ? errno == EEXIST : futimens(fd, (struct timespec[]){now, now}) == 0) ||
           error_errno(error, "cannot create %s", path);
}

/* Where times have no fractions, they may be two seconds coarse. */
static bool predates_runs(const char *state_folder, const char *path)
{
    uint64_t changed_ns = host_file_state(path).changed_ns;
    AUTO_FREE char *folder = path_parent(path);

    if (!changed_ns)
        return false;
    changed_ns += changed_ns % SECOND_NS ? 0 : 2 * SECOND_NS;
    while (strcmp(folder, "/") != 0) {
        AUTO_FREE char *tried = folder, *note = note_of(state_folder, tried);
        struct stat info;

        folder = path_parent(tried);
        if (note && stat(note, &info) == 0 && file_state_of(&info).modified_ns <= changed_ns)
            return false;
    }
    return true;
}

bool provenance_is_users(const char *state_folder, const char *pointer, const char *target)
{
    AUTO_RESOLVED_PATH struct resolved_path resolved = {0};

    if (!path_resolve(&resolved, target))
        return false;
    FOR_EACH (step, resolved.steps)
        if (step->target && !predates_runs(state_folder, step->path))
            return false;
    return !pointer || predates_runs(state_folder, pointer);
}
