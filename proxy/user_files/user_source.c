#include "user_files/user_source.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "base/dir_walk.h"
#include "base/escape.h"
#include "base/file.h"

char *user_source_folder(const struct user_source *source, const struct user_files *item,
                         struct slice *variable)
{
    FOR_EACH (mover, item->moved_by) {
        struct slice below = slice_of(*mover);

        slice_split(&below, '/', variable);

        AUTO_FREE char *name = slice_dup(*variable);
        const char *value = getenv(name);

        if (value && (value[0] == '/' || value[0] == '~')) {
            AUTO_FREE char *path = mem_format("%s/%.*s", value, SLICE_ARG(below));

            return user_source_expand(source, source->home, slice_of(path));
        }
    }
    *variable = S("");
    return user_source_expand(source, source->home, slice_of(item->folder));
}

struct search {
    const char *pattern;
    struct strings *names;
};

static bool try_name(void *context, UNUSED const char *folder, const char *name,
                     UNUSED unsigned char type)
{
    const struct search *search = context;
    const char *last = strrchr(search->pattern, '/');
    int start = last ? (int)(last + 1 - search->pattern) : 0;

    if (fnmatch(search->pattern + start, name, FNM_PERIOD) == 0)
        VEC_PUSH(*search->names, mem_format("%.*s%s", start, search->pattern, name));
    return false;
}

void user_source_match(const char *folder, const char *pattern, struct strings *names)
{
    AUTO_FREE char *path = mem_format("%s/%s", folder, pattern), *parent = path_parent(path);

    if (strpbrk(pattern, "*?["))
        dir_walk(parent, 1, try_name, &(struct search){pattern, names});
    else
        strings_add(names, pattern);
}

bool user_source_is_hidden(const struct user_source *source, const char *path)
{
    FOR_EACH (hidden, source->hidden)
        if (path_is_within(path, *hidden))
            return true;
    return source->denials && denials_match(source->denials, path);
}

/* What belongs to another user counts as a workload's, in its own folder. */
static bool is_anothers(const char *path)
{
    struct stat info;

    return lstat(path, &info) == 0 && info.st_uid && info.st_uid != getuid();
}

bool user_source_may_choose(struct user_source *source, const char *chooser, const char *path)
{
    const struct view_entry *grant = source->view ? view_at(source->view, chooser) : NULL;
    AUTO_FREE char *own = is_anothers(chooser) ? path_parent(chooser) : NULL;
    const char *folder = view_is_writable(grant) ? grant->path
                         : own                   ? own
                                                 : write_history_find(&source->history, chooser);

    if (!folder || path_is_within(path, folder))
        return true;
    FOR_EACH (granted, *source->granted)
        if (path_is_within(path, *granted))
            return true;

    AUTO_FREE char *refusal = mem_format("%s is not copied in, since a sandboxed command could "
                                         "have made %s lead to it; if you did, add --read %s",
                                         path, chooser, shell_word_of(path).text);

    if (!strings_contain(&source->refusals, refusal))
        strings_add(&source->refusals, refusal);
    return false;
}

char *user_source_resolve(struct user_source *source, const char *path)
{
    AUTO_RESOLVED_PATH struct resolved_path resolved = {0};

    if (!path_resolve(&resolved, path) || view_is_reserved(resolved.end) ||
        path_is_within(source->home, resolved.end) || user_source_is_hidden(source, resolved.end))
        return NULL;
    FOR_EACH (step, resolved.steps)
        if (user_source_is_hidden(source, step->path) ||
            (step->target && !user_source_may_choose(source, step->path, resolved.end)))
            return NULL;
    return STEAL(resolved.end);
}

/* A parallel run may have put a link on the way since the path was judged, so none is followed. */
bool user_source_read(const char *path, size_t max, struct buf *out)
{
    AUTO_CLOSE int root = open("/", O_PATH | O_CLOEXEC);
    AUTO_CLOSE int fd = path_open_beneath(root, path + 1, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    struct stat info;

    if (fd < 0 || fstat(fd, &info) != 0)
        return false;
    if (!S_ISREG(info.st_mode) || (size_t)info.st_size > max) {
        errno = S_ISREG(info.st_mode) ? EFBIG : EINVAL;
        return false;
    }
    return fd_read_all(fd, max, out);
}

char *user_source_expand(const struct user_source *source, const char *folder, struct slice path)
{
    AUTO_BUF struct buf result = {0};

    if (slice_skip(&path, S("~/")) || slice_skip(&path, S("$HOME/")) ||
        slice_skip(&path, S("${HOME}/")))
        buf_add(&result, slice_of(source->home));
    else if (!slice_starts(path, S("/")) && folder[1])
        buf_add(&result, slice_of(folder));
    for (struct slice part; path.len;) {
        slice_split(&path, '/', &part);
        if (slice_equal(part, S("..")))
            while (buf_len(&result) && result.data[--result.end] != '/')
                continue;
        else if (part.len && !slice_equal(part, S(".")))
            buf_format(&result, "/%.*s", SLICE_ARG(part));
    }
    return mem_strdup(buf_len(&result) ? buf_string(&result) : "/");
}

void user_source_notice(struct user_source *source, const char *format, ...)
{
    char text[sizeof(struct error)];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    if (!strings_contain(&source->notices, text))
        strings_add(&source->notices, text);
}

void user_source_free(struct user_source *source)
{
    write_history_free(&source->history);
    strings_free(&source->hidden);
    strings_free(&source->notices);
    strings_free(&source->refusals);
}
