#include "supervisor/takeover.h"

#include <errno.h>
#include <unistd.h>

#include "base/encode.h"
#include "base/path.h"
#include "base/print.h"
#include "supervisor/state.h"

static char *name_of(const struct listen_address *address)
{
    AUTO_BUF struct buf hex = {0};

    if (address->ip.any.sa_family == AF_UNIX) {
        char *real = path_real(address->local.sun_path);

        return real ? real : mem_strdup(address->local.sun_path);
    }
    encode_hex(&hex, (struct slice){(const char *)&address->ip, address->size});
    return slice_dup(buf_slice(&hex));
}

/* The program's own name is left out, since an upgrade may change it. It stays empty if it cannot
 * be known, and is then the same as no other. */
static void describe_command(struct buf *out)
{
    AUTO_BUF struct buf line = {0};
    AUTO_FREE char *folder = path_real(".");
    struct slice arguments, program;
    struct error ignored;

    if (!folder || !file_read("/proc/self/cmdline", (size_t)sysconf(_SC_ARG_MAX), &line, &ignored))
        return;
    arguments = buf_slice(&line);
    slice_split(&arguments, '\0', &program);
    pack_string(out, folder);
    pack_bytes(out, arguments);
}

/* The successor's side. */

/* If the server has that socket and will not lend it, the reason is added to `error`. */
static int borrow_from(struct takeover *takeover, const char *run_id, enum listener_role role,
                       struct error *error)
{
    CLEANUP(message_clear) struct message message = {.type = CONTROL_TAKE_OVER};
    struct error silence;
    int connection;

    pack_number(&message.body, role);
    pack_string(&message.body, takeover->names[role]);
    pack_bytes(&message.body, buf_slice(&takeover->command));
    pack_number(&message.body, takeover->is_forced);
    if (control_call(takeover->supervisor->state_folder, run_id, &message, &connection, &silence) !=
        CONTROL_DONE)
        return -1;
    if (message.fds.count) {
        VEC_PUSH(takeover->predecessors, connection);
        takeover->supervisor->setup.replaces_server = true;
        return message.fds.items[0];
    }
    takeover->is_refused |= buf_len(&message.body) > 0;
    if (buf_len(&message.body))
        error_set(error, "%s; %s", error->text, buf_string(&message.body));
    fd_close(&connection);
    return -1;
}

static int borrow(struct takeover *takeover, enum listener_role role, struct error *error)
{
    CLEANUP(strings_free) struct strings run_ids = {0};
    int fd = -1;

    control_list_runs(takeover->supervisor->state_folder, &run_ids);
    for (size_t i = 0; i < run_ids.count && fd < 0; i++)
        fd = borrow_from(takeover, run_ids.items[i], role, error);
    return fd;
}

/* A server that is just starting or ending has the address and cannot lend it, so this tries for a
 * moment. */
int takeover_listen(struct takeover *takeover, enum listener_role role,
                    const struct listen_address *address, struct error *error)
{
    if (!buf_len(&takeover->command))
        describe_command(&takeover->command);
    for (int tries = 1;; tries++) {
        int fd = listen_on(address, error);
        bool is_taken = fd < 0 && errno == EADDRINUSE;

        free(takeover->names[role]);
        takeover->names[role] = name_of(address);
        if (!is_taken || tries == TAKEOVER_TRIES)
            return fd;
        if ((fd = borrow(takeover, role, error)) >= 0) {
            print_line(PRINT_NOTICE, "taking over %s from the server that has it", address->text);
            return fd;
        }
        if (takeover->is_refused)
            return -1;
        poll(NULL, 0, DRAIN_CHECK_MS);
    }
}

void takeover_commit(struct takeover *takeover)
{
    FOR_EACH (connection, takeover->predecessors) {
        send(*connection, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
        fd_close(connection);
    }
    takeover->predecessors.count = 0;
    takeover->supervisor->setup.replaces_server = false;
}

/* The predecessor's side. */

static bool on_successor(void *owner, UNUSED struct error *error)
{
    struct takeover *takeover = owner;
    char byte;
    ssize_t count = recv(takeover->successor.fd, &byte, 1, MSG_DONTWAIT);

    if (count < 0 && errno == EAGAIN)
        return true;
    fd_close(&takeover->successor.fd);
    if (count == 1)
        takeover->on_replaced(takeover->owner);
    return true;
}

static pid_t pid_of(int connection)
{
    struct ucred peer = {0};

    getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)});
    return peer.pid;
}

/* NULL if there is none. A server that is stopping gives way to any other. */
static const char *objection(const struct takeover *takeover, int connection, struct slice command,
                             bool is_forced)
{
    if (takeover->successor.fd >= 0 && pid_of(takeover->successor.fd) != pid_of(connection))
        return "another server is taking it over";
    if (is_forced || takeover->supervisor->worker.stage != STAGE_SERVING ||
        (command.len && slice_equal(command, buf_slice(&takeover->command))))
        return NULL;
    return "a keymoat with other arguments serves there, and --take-over replaces it";
}

static bool lend(void *owner, struct control_request *request, struct error *error)
{
    struct takeover *takeover = owner;
    const struct worker_setup *setup = &takeover->supervisor->setup;
    uint64_t role = unpack_number(&request->in);
    AUTO_FREE char *name = unpack_string(&request->in, false);
    struct slice command = unpack_bytes(&request->in);
    const char *problem =
        objection(takeover, request->socket, command, unpack_number(&request->in));
    int fd = role == ROLE_PROXY ? setup->proxy_port.listener : setup->admin;
    CLEANUP(message_clear) struct message reply;

    control_begin_reply(&reply, NULL);
    if (!control_request_is_whole(request, error))
        return false;
    if (role >= ROLE_COUNT || fd < 0 ||
        !slice_equal(slice_of(name), slice_of(takeover->names[role])))
        return true;
    if (problem) {
        buf_add(&request->reply, slice_of(problem));
        return true;
    }
    VEC_PUSH(reply.fds, fd);
    (void)!message_send(request->socket, &reply); /* an empty socket has room for it */
    fd_close(&takeover->successor.fd);
    takeover->successor.fd = request->socket;
    request->socket = -1;
    return true;
}

void takeover_offer(struct takeover *takeover, void (*on_replaced)(void *owner), void *owner)
{
    struct supervisor *supervisor = takeover->supervisor;

    takeover->on_replaced = on_replaced;
    takeover->owner = owner;
    takeover->successor = (struct watcher){-1, POLLIN, on_successor, takeover};
    poll_loop_add(&supervisor->loop, &takeover->successor);
    control_server_add(&supervisor->control,
                       (struct control_handler){CONTROL_TAKE_OVER, lend, takeover});
    control_server_open(&supervisor->control, supervisor);
}

void takeover_free(struct takeover *takeover)
{
    FOR_EACH (connection, takeover->predecessors)
        fd_close(connection);
    free(takeover->predecessors.items);
    if (takeover->on_replaced)
        fd_close(&takeover->successor.fd);
    for (enum listener_role role = 0; role < ROLE_COUNT; role++)
        free(takeover->names[role]);
    buf_free(&takeover->command);
}
