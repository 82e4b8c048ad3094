#include "creds/session_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/inotify.h>

#include "base/confined_file.h"
#include "base/file.h"
#include "base/path.h"
#include "policy/session_reference.h"

static unsigned watch_folder(int inotify, int folder)
{
    AUTO_FREE char *path = mem_format("/proc/self/fd/%d", folder);
    int watch = inotify_add_watch(inotify, path,
                                  IN_CLOSE_WRITE | IN_ATTRIB | IN_MOVE | IN_CREATE | IN_DELETE |
                                      IN_MOVE_SELF | IN_DELETE_SELF);

    /* The user's watches are few, and reloading needs some too. */
    if (watch > SESSION_WATCHES_MAX)
        inotify_rm_watch(inotify, watch);
    return watch > 0 && watch <= SESSION_WATCHES_MAX ? (unsigned)watch : 0;
}

/* `below` is the rest of the path, which starts in `top`. */
static int open_file(const struct secret_source *source, const char *top, struct slice below,
                     int inotify, unsigned *watch)
{
    AUTO_FREE char *path = mem_format("./%.*s", SLICE_ARG(below));
    char *slash = strrchr(path, '/');
    AUTO_CLOSE int top_fd = source->is_confined
                                ? confined_file_open(top, source->folder_len, O_PATH | O_DIRECTORY)
                                : open(top, O_PATH | O_DIRECTORY | O_CLOEXEC);

    *slash = '\0';

    AUTO_CLOSE int folder = top_fd < 0 ? -1 : path_open_within(top_fd, path, O_PATH | O_DIRECTORY);

    if (folder < 0)
        return -1;
    *watch = watch_folder(inotify, folder);
    return path_open_within(folder, slash + 1, O_RDONLY | O_NONBLOCK | O_NOCTTY);
}

bool session_file_read(const struct secret_source *source, const struct session_values *session,
                       int inotify, unsigned *watch, struct source_reading *reading,
                       struct error *error)
{
    struct slice rest = slice_of(source->name);
    AUTO_FREE char *top = slice_dup(session_take_folder(&rest));
    AUTO_BUF struct buf below = {0};

    if (!session_fill_in(&below, rest, session, NULL))
        return error_set(error, "the session lacks a value for %s", source->name);

    AUTO_FREE char *path = mem_format("%s%s", top, buf_string(&below));
    AUTO_CLOSE int fd = open_file(source, top, buf_slice(&below), inotify, watch);

    if (fd < 0 && (errno == EXDEV || errno == EMLINK))
        return error_set(error, "a link leads %s out of its folder; put the file itself there",
                         path);
    return source_read_open_file(source, fd, path, reading, error);
}
