#include "supervisor/control_server.h"

#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/print.h"
#include "supervisor/state.h"

struct control_client {
    struct control_server *server;
    struct watcher socket;
    struct message message; /* the request, and then the reply */
    LIST_ENTRY(control_client) link;
};

static void client_close(struct control_client *client)
{
    poll_loop_remove(&client->server->supervisor->loop, &client->socket);
    fd_close(&client->socket.fd);
    FOR_EACH (fd, client->message.fds)
        fd_close(fd);
    message_clear(&client->message);
    LIST_REMOVE(client, link);
    client->server->client_count--;
    free(client);
}

/* A client that has given up has told its user so, and its request must then do nothing. */
static bool has_hung_up(const struct control_client *client)
{
    return poll(&(struct pollfd){client->socket.fd, 0, 0}, 1, 0) != 0;
}

void control_server_add(struct control_server *server, struct control_handler handler)
{
    VEC_PUSH(server->handlers, handler);
}

bool control_request_is_whole(const struct control_request *request, struct error *error)
{
    return unpack_is_whole(&request->in) ||
           error_set(error, "that run is of another version of keymoat");
}

void control_reply_late(int socket, const char *problem)
{
    CLEANUP(message_clear) struct message reply;

    control_begin_reply(&reply, problem);
    (void)!message_send(socket, &reply); /* an empty socket has room for it */
}

static bool serve(const struct control_server *server, char type, struct control_request *request,
                  struct error *error)
{
    FOR_EACH (handler, server->handlers)
        if (type == (char)handler->type)
            return handler->serve(handler->owner, request, error);
    return error_set(error, "that run is sealed, so only a new one can differ");
}

/* False if there is none to send. */
static bool make_reply(struct control_client *client)
{
    if (has_hung_up(client))
        return false;

    CLEANUP(message_clear) struct message asked = client->message;
    struct control_request request = {
        {.rest = buf_slice(&asked.body)}, asked.fds, .socket = client->socket.fd};
    struct error error;
    bool is_served = serve(client->server, asked.type, &request, &error);

    control_begin_reply(&client->message, is_served ? NULL : error.text);
    buf_add(&client->message.body, buf_slice(&request.reply));
    buf_free(&request.reply);
    FOR_EACH (fd, asked.fds)
        fd_close(fd);
    client->socket.fd = request.socket;
    return request.socket >= 0;
}

static bool on_client(void *owner, UNUSED struct error *error)
{
    struct control_client *client = owner;
    struct watcher *socket = &client->socket;
    enum message_progress progress = MESSAGE_BROKEN;

    if (socket->events == POLLIN) {
        progress = message_receive(socket->fd, &client->message);
        if (progress == MESSAGE_DONE && make_reply(client))
            socket->events = POLLOUT;
    }
    if (socket->events == POLLOUT)
        progress = message_send(socket->fd, &client->message);
    if (progress != MESSAGE_WAITS)
        client_close(client);
    return true;
}

static uint64_t network_of(int socket)
{
    uint64_t cookie = 0;

    getsockopt(socket, SOL_SOCKET, SO_NETNS_COOKIE, &cookie, &(socklen_t){sizeof(cookie)});
    return cookie;
}

/* A workload has its user's uid, and one with another state folder might be shown this one. But an
 * accepted socket belongs to the network namespace of whoever connected, and each workload has its
 * own. A server is also answered from outside its container. */
static bool is_owner(const struct control_server *server, int fd)
{
    struct ucred peer;

    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)}) == 0 &&
           (peer.uid == geteuid() || peer.uid == 0) &&
           (!server->supervisor->is_live || network_of(fd) == network_of(server->listener.fd));
}

/* The oldest makes room, so that clients which hang cannot keep the others out. */
static bool on_connection(void *owner, UNUSED struct error *error)
{
    struct control_server *server = owner;
    int fd = accept4(server->listener.fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);

    if (fd < 0 || !is_owner(server, fd)) {
        fd_close(&fd);
        return true;
    }
    if (server->client_count == CONTROL_CLIENTS_MAX) {
        struct control_client *oldest = LIST_FIRST(&server->clients);

        while (LIST_NEXT(oldest, link))
            oldest = LIST_NEXT(oldest, link);
        client_close(oldest);
    }

    struct control_client *client = NEW(struct control_client);

    *client = (struct control_client){server, .socket = {fd, POLLIN, on_client, client}};
    LIST_INSERT_HEAD(&server->clients, client, link);
    server->client_count++;
    poll_loop_add(&server->supervisor->loop, &client->socket);
    return true;
}

/* It gets its name once it listens, since clients remove a socket that refuses them. */
static void bind_socket(struct disk_job *job)
{
    struct control_server *server = CONTAINER_OF(job, struct control_server, bind);
    const char *state_folder = server->supervisor->state_folder;
    const char *name = server->supervisor->log_upkeep.run_id;
    AUTO_FREE char *path = mem_format("%s/" CONTROL_FOLDER, state_folder);
    AUTO_FREE char *draft = mem_format(".%s", name);

    server->bound = -1;
    if (!file_make_folders(path, &server->failure))
        return;

    AUTO_CLOSE int folder = control_open_folder(state_folder);
    struct sockaddr_un address = control_address(folder, draft);

    server->bound = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (server->bound >= 0 && fchmod(server->bound, 0600) == 0 &&
        bind(server->bound, (struct sockaddr *)&address, sizeof(address)) == 0 &&
        listen(server->bound, CONTROL_CLIENTS_MAX) == 0 &&
        renameat(folder, draft, folder, name) == 0)
        return;
    error_errno(&server->failure, "cannot listen in %s", path);
    unlinkat(folder, draft, 0);
    fd_close(&server->bound);
}

static bool on_bound(struct disk_job *job, UNUSED struct error *error)
{
    struct control_server *server = CONTAINER_OF(job, struct control_server, bind);

    server->listener.fd = server->bound;
    if (server->bound >= 0)
        return true;
    if (server->supervisor->questions.ask_url)
        return true;
    if (!server->supervisor->questions.count)
        print_line(PRINT_ERROR, "this run cannot be %s: %s",
                   server->supervisor->is_live ? "changed" : "taken over", server->failure.text);
    questions_refuse_all(&server->supervisor->questions, server->failure.text);
    return true;
}

void control_server_open(struct control_server *server, struct supervisor *supervisor)
{
    if (!server->supervisor) {
        server->supervisor = supervisor;
        server->bind = (struct disk_job){.work = bind_socket, .done = on_bound};
        server->listener = (struct watcher){-1, POLLIN, on_connection, server};
        poll_loop_add(&supervisor->loop, &server->listener);
    }
    if (server->listener.fd < 0 && !server->bind.is_pending)
        disk_thread_submit(&supervisor->disk, &server->bind);
}

void control_server_close(struct control_server *server)
{
    if (!server->supervisor || server->listener.fd < 0)
        return;

    AUTO_CLOSE int folder = control_open_folder(server->supervisor->state_folder);

    for (struct control_client *client = LIST_FIRST(&server->clients), *next; client;
         client = next) {
        next = LIST_NEXT(client, link);
        client_close(client);
    }
    unlinkat(folder, server->supervisor->log_upkeep.run_id, 0);
    fd_close(&server->listener.fd);
}
