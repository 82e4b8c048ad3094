#include "base/dir_walk.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/buf.h"

/* Some file systems leave the type out of a listing. */
static unsigned char type_of(DIR *folder, const struct dirent *entry)
{
    struct stat info;

    if (entry->d_type == DT_UNKNOWN &&
        fstatat(dirfd(folder), entry->d_name, &info, AT_SYMLINK_NOFOLLOW) == 0)
        return (unsigned char)IFTODT(info.st_mode);
    return entry->d_type;
}

bool dir_walk(const char *top, size_t most_folders, dir_walk_visitor *visit, void *context)
{
    CLEANUP(strings_free) struct strings queue = {0};

    strings_add(&queue, top);
    for (size_t next = 0; next < queue.count && next < most_folders; next++) {
        const char *path = queue.items[next];
        DIR *folder = opendir(path);

        if (!folder && errno == ENOMEM)
            mem_fail();
        if (!folder)
            continue;
        for (const struct dirent *entry; (entry = readdir(folder));) {
            const char *name = entry->d_name;
            unsigned char type = type_of(folder, entry);

            if (strcmp(name, ".") != 0 && strcmp(name, "..") != 0 &&
                visit(context, path, name, type) && type == DT_DIR)
                VEC_PUSH(queue, mem_format("%s/%s", path, name));
        }
        closedir(folder);
    }
    return queue.count <= most_folders;
}

struct strings dir_match(const char *folder, const char *pattern)
{
    AUTO_BUF struct buf whole = {0};
    CLEANUP(globfree) glob_t matches = {0};
    struct strings found = {0};

    if (access(folder, F_OK) != 0)
        return found;
    for (; *folder; folder++) {
        if (strchr("*?[]{}\\", *folder))
            buf_add_byte(&whole, '\\');
        buf_add_byte(&whole, *folder);
    }
    buf_format(&whole, "%s%s", slice_ends(buf_slice(&whole), S("/")) ? "" : "/", pattern);

    int result = glob(buf_string(&whole), GLOB_BRACE, NULL, &matches);

    if (result == GLOB_NOSPACE)
        mem_fail();
    for (size_t i = 0; result == 0 && i < matches.gl_pathc; i++)
        strings_add(&found, matches.gl_pathv[i]);
    return found;
}
