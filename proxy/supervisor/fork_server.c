#include "supervisor/fork_server.h"

#include <errno.h>
#include <openssl/evp.h>
#include <poll.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/bounds.h"
#include "base/mem.h"
#include "base/print.h"
#include "ipc/message.h"
#include "supervisor/signals.h"
#include "worker/lockdown.h"

static bool await_request(int socket, struct message *request)
{
    enum message_progress progress;

    while ((progress = message_receive(socket, request)) == MESSAGE_WAITS)
        poll(&(struct pollfd){socket, POLLIN, 0}, 1, -1);
    return progress == MESSAGE_DONE && request->fds.count == 2;
}

/* The answer is a process id, or a negated errno. This process has one thread and holds no lock, so
 * it can do without what the C library's fork() adds. */
static _Noreturn void serve(const struct worker_shared *shared, int socket)
{
    struct error error;

    prctl(PR_SET_NAME, "keymoat-fork");
    audit_log_enter_child(shared->log);
    if (!lockdown_begin(shared, socket, &error)) {
        print_line(PRINT_ERROR, "%s", error.text);
        _exit(WORKER_UNCONFINED);
    }
    for (struct message request = {0}; await_request(socket, &request);) {
        struct worker_sockets sockets = {request.fds.items[0], request.fds.items[1]};

        message_clear(&request);

        pid_t pid = (pid_t)syscall(SYS_clone, CLONE_PARENT | SIGCHLD, NULL, NULL, NULL, NULL);

        if (pid == 0) {
            close(socket);
            worker_main(shared, sockets);
        }
        send(socket, &(pid_t){pid > 0 ? pid : -errno}, sizeof(pid), MSG_NOSIGNAL);
        close(sockets.orders);
        close(sockets.monitor);
    }
    _exit(EXIT_SUCCESS);
}

bool fork_server_start(struct fork_server *server, const struct worker_shared *shared,
                       struct error *error)
{
    int ends[2];

    /* OpenSSL reads its configuration on first use, which a confined worker could not. */
    EVP_MD_free(EVP_MD_fetch(NULL, "SHA256", NULL));
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return error_errno(error, "cannot start the worker");

    sigset_t before = signals_block_all();
    pid_t pid = fork();

    if (pid == 0)
        serve(shared, ends[1]);
    sigprocmask(SIG_SETMASK, &before, NULL);
    fd_close(&ends[1]);
    if (pid < 0) {
        fd_close(&ends[0]);
        return error_errno(error, "cannot start the worker");
    }
    *server = (struct fork_server){pid, ends[0]};
    return true;
}

bool fork_server_request(const struct fork_server *server, struct worker_sockets *ours,
                         struct error *error)
{
    CLEANUP(message_clear) struct message request = {.type = 'w'};
    int orders[2] = {-1, -1}, monitor[2] = {-1, -1};
    bool has_sockets = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, orders) == 0 &&
                       socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, monitor) == 0;

    VEC_PUSH(request.fds, orders[1]);
    VEC_PUSH(request.fds, monitor[1]);
    if (has_sockets) /* if the server has gone, its answer will show that */
        (void)!message_send(server->socket, &request);
    fd_close(&orders[1]);
    fd_close(&monitor[1]);
    *ours = (struct worker_sockets){orders[0], monitor[0]};
    return has_sockets || error_errno(error, "cannot make a channel to the worker");
}

pid_t fork_server_answer(const struct fork_server *server, struct error *error)
{
    pid_t pid = 0;

    if (poll(&(struct pollfd){server->socket, POLLIN, 0}, 1, FORK_SERVER_MS) != 1 ||
        recv(server->socket, &pid, sizeof(pid), MSG_DONTWAIT) != sizeof(pid))
        error_set(error, "cannot start the worker: the process that forks it has ended or hangs");
    else if (pid < 0)
        error_set(error, "cannot start the worker: %s", strerror(-pid));
    return pid > 0 ? pid : 0;
}

/* It has nothing to finish, and might have been stopped. */
void fork_server_dismiss(const struct fork_server *server)
{
    if (server->pid)
        kill(server->pid, SIGKILL);
}

void fork_server_stop(struct fork_server *server)
{
    if (!server->pid)
        return;
    fork_server_dismiss(server);
    waitpid(server->pid, NULL, 0);
    fd_close(&server->socket);
    server->pid = 0;
}
