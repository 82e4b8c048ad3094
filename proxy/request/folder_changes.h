/* Which folders of sessions' secrets have changed. The supervisor watches each folder that it reads
 * from, and lends the worker its inotify descriptor. So a secret is read again when its folder
 * changes, and thousands of sessions need not each ask twice a second. */
#pragma once

#include "net/loop.h"

/* Zeroed, it watches nothing. */
struct folder_changes {
    uint64_t count; /* of the changes so far, which serves as a clock */
    uint64_t *last; /* for each watch, the count after its last change */
    struct event readable;
};

/* Take `*inotify`, unless there is one already or it is -1. */
void folder_changes_adopt(struct folder_changes *changes, struct loop *loop, int *inotify);

/* Whether the folder of that watch may have changed since `count` was current. */
bool folder_changed_since(const struct folder_changes *changes, unsigned watch, uint64_t count);

void folder_changes_close(struct folder_changes *changes);
