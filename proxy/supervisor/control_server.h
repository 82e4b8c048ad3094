/* The supervisor's side of its control socket (ipc/control.h). */
#pragma once

#include "base/disk_thread.h"
#include "ipc/control.h"
#include "supervisor/poll_loop.h"

struct supervisor;

struct control_request {
    struct unpacker in;
    struct descriptors fds; /* to keep one, store -1 in its place */
    struct buf reply;

    /* To reply later, by control_reply_late(), take this and store -1. */
    int socket;
};

struct control_handler {
    enum control_type type;

    /* False refuses the request, for that error. It must do nothing unless all of `in` is read. */
    bool (*serve)(void *owner, struct control_request *request, struct error *error);
    void *owner;
};

/* Zeroed, it is closed. */
struct control_server {
    struct supervisor *supervisor; /* NULL until it is first opened */
    struct disk_job bind;
    int bound;            /* the job's result: a listener, or -1 */
    struct error failure; /* why there is none */
    struct watcher listener;
    LIST_HEAD(, control_client) clients; /* the newest first */
    size_t client_count;
    VEC(struct control_handler) handlers;
};

/* A request of any other type is refused. */
void control_server_add(struct control_server *server, struct control_handler handler);

/* Whether all of the request has been read, and was well formed. */
MUST_USE bool control_request_is_whole(const struct control_request *request, struct error *error);

/* Reply on a request's socket, with nothing but `problem` or NULL. It stays open. */
void control_reply_late(int socket, const char *problem);

/* Begin to listen, unless that has been done. A run that never needs the socket makes none. */
void control_server_open(struct control_server *server, struct supervisor *supervisor);

/* No job may be pending. */
void control_server_close(struct control_server *server);
