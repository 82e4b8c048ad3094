#include "request/folder_changes.h"

#include <sys/inotify.h>
#include <unistd.h>

#include "base/bounds.h"
#include "base/file.h"
#include "base/mem.h"

static void note(struct folder_changes *changes, const struct inotify_event *event)
{
    changes->count++;
    if (event->wd > 0 && event->wd <= SESSION_WATCHES_MAX)
        changes->last[event->wd] = changes->count;
    for (size_t watch = 1; event->mask & IN_Q_OVERFLOW && watch <= SESSION_WATCHES_MAX; watch++)
        changes->last[watch] = changes->count;
}

static void on_readable(evutil_socket_t fd, UNUSED short what, void *argument)
{
    char events[16 * KIB];
    struct inotify_event event;
    ssize_t size = read(fd, events, sizeof(events));

    for (ssize_t at = 0; at < size; at += (ssize_t)(sizeof(event) + event.len)) {
        memcpy(&event, events + at, sizeof(event));
        note(argument, &event);
    }
}

void folder_changes_adopt(struct folder_changes *changes, struct loop *loop, int *inotify)
{
    if (changes->last || *inotify < 0)
        return;
    changes->last = mem_alloc((SESSION_WATCHES_MAX + 1) * sizeof(*changes->last));
    event_assign(&changes->readable, loop->events, *inotify, EV_READ | EV_PERSIST, on_readable,
                 changes);
    event_add(&changes->readable, NULL);
    *inotify = -1;
}

bool folder_changed_since(const struct folder_changes *changes, unsigned watch, uint64_t count)
{
    return !changes->last || watch > SESSION_WATCHES_MAX || changes->last[watch] > count;
}

void folder_changes_close(struct folder_changes *changes)
{
    if (!changes->last)
        return;
    event_del(&changes->readable);
    fd_close(&(int){event_get_fd(&changes->readable)});
    free(STEAL(changes->last));
}
