/* One item of `user_files`, as it is on this machine. */
#pragma once

#include "user_files/user_copy.h"

struct user_folder {
    const struct user_files *item;
    char *outside;
    char *inside;          /* in the private home, unless the workload can write `outside` */
    struct slice variable; /* that moved it; or empty */
};

struct user_folders {
    struct user_folder *items;
    size_t count;
};

/* The name in the home of the folder's `name`, for free(). */
static inline MUST_USE char *user_folder_name(const struct user_folder *folder, const char *name)
{
    const char *top = folder->item->folder;

    return mem_format("%s%s%s", top ? top : "", top ? "/" : "", name);
}

/* The part of `path` that lies below an agent's folder, outside or inside; or NULL. */
static inline const char *user_folder_below(const struct user_folder *folder, const char *path)
{
    const char *top = path_is_within(path, folder->outside)  ? folder->outside
                      : path_is_within(path, folder->inside) ? folder->inside
                                                             : NULL;

    return folder->item->folder && top && path[strlen(top)] ? path + strlen(top) + 1 : NULL;
}
