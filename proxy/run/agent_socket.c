#include "run/agent_socket.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/escape.h"
#include "base/file.h"
#include "base/print.h"
#include "ipc/control.h"
#include "request/denials_file.h"
#include "ssh/agent_server.h"
#include "ssh/git_sign.h"

#define SOCKET_NAME    "agent"
#define REFUSAL_PREFIX "the SSH agent refused a request: "

/* Shutting the connection down ends whatever the child waits for. */
static void client_close(struct agent_client *client)
{
    struct agent_socket *server = client->server;

    shutdown(client->fd, SHUT_RDWR);
    if (client->child > 0) {
        kill(client->child, SIGCONT);
        waitpid(client->child, NULL, 0);
    }
    poll_loop_remove(&server->supervisor->loop, &client->exit);
    fd_close(&client->exit.fd);
    fd_close(&client->fd);
    client->server = NULL;
    server->listener.events = POLLIN;
}

static bool on_child_exit(void *client, UNUSED struct error *error)
{
    client_close(client);
    return true;
}

/* In a child. */
static void explain(void *owner, const char *cause)
{
    struct agent_socket *server = owner;
    AUTO_BUF struct buf line = {0};

    error_set(server->refusal, "%s", cause);
    buf_add(&line, S(REFUSAL_PREFIX));
    escape_printable(&line, slice_of(cause));
    denials_file_post(server->denials, buf_slice(&line));
}

static bool start_child(struct disk_job *job, UNUSED struct error *error)
{
    struct agent_client *client = CONTAINER_OF(job, struct agent_client, start);
    struct agent_socket *server = client->server;
    struct supervisor *supervisor = server->supervisor;

    client->child = supervisor_fork_with(supervisor, "keymoat-sign", client->fd, server->denials);
    if (client->child == 0) {
        agent_server_run(client->fd, &(struct agent_server){server->signer, server->logins,
                                                            supervisor->log, explain, server});
        _exit(EXIT_SUCCESS);
    }
    client->exit.fd = client->child > 0 ? (int)syscall(SYS_pidfd_open, client->child, 0U) : -1;
    if (client->exit.fd < 0)
        client_close(client);
    return true;
}

static struct agent_client *find_free(struct agent_socket *server)
{
    for (size_t i = 0; i < COUNT_OF(server->clients); i++)
        if (!server->clients[i].server)
            return &server->clients[i];
    return NULL;
}

/* While there is no place, connections wait in the socket's queue. */
static bool on_connection(void *owner, UNUSED struct error *error)
{
    struct agent_socket *server = owner;
    struct agent_client *client = find_free(server);
    int fd = client ? accept4(server->listener.fd, NULL, NULL, SOCK_CLOEXEC) : -1;

    if (!client)
        server->listener.events = 0;
    if (fd < 0)
        return true;
    *client = (struct agent_client){.server = server,
                                    .start = {.done = start_child, .is_exclusive = true},
                                    .exit = {-1, POLLIN, on_child_exit, client},
                                    .fd = fd};
    poll_loop_add(&server->supervisor->loop, &client->exit);
    disk_thread_submit(&server->supervisor->disk, &client->start);
    return true;
}

static bool listen_in(struct agent_socket *server, const char *path, struct error *error)
{
    AUTO_CLOSE int folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct sockaddr_un address = control_address(folder, SOCKET_NAME);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    server->listener = (struct watcher){fd, POLLIN, on_connection, server};
    return (fd >= 0 && bind(fd, (struct sockaddr *)&address, sizeof(address)) == 0 &&
            listen(fd, SOMAXCONN) == 0) ||
           error_errno(error, "cannot listen in %s as an SSH agent", path);
}

bool agent_socket_open(struct agent_socket *server, struct signer *signer,
                       struct ssh_logins *logins, const char *folder, struct view *view,
                       struct error *error)
{
    if (!buf_len(&signer->key) && !logins->count)
        return true;

    AUTO_FREE char *path = mem_format("%s/" SOCKET_NAME, folder);
    AUTO_FREE char *program = path_real("/proc/self/exe");

    if (!program)
        return error_errno(error, "cannot find keymoat's own program, which git signs by");
    server->refusal = mmap(NULL, sizeof(*server->refusal), PROT_READ | PROT_WRITE,
                           MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (server->refusal == MAP_FAILED)
        mem_fail();
    server->signer = signer;
    server->logins = logins;
    signer->folder = mem_strdup(folder);
    FOR_EACH (identity, logins->identities)
        (*identity)->signer.folder = mem_strdup(folder);
    view_add(view, VIEW_HOME, AGENT_SOCKET, path);
    view_add(view, VIEW_READ, GIT_SIGN_PROGRAM, program);
    return listen_in(server, folder, error);
}

void agent_socket_start(struct agent_socket *server, struct supervisor *supervisor, int denials)
{
    if (!server->signer)
        return;
    server->supervisor = supervisor;
    server->denials = denials;
    poll_loop_add(&supervisor->loop, &server->listener);
    if (server->signer->is_routine)
        signer_unlock(server->signer);
    ssh_logins_unlock(server->logins, server->signer);
}

void agent_socket_close(struct agent_socket *server)
{
    if (!server->signer)
        return;
    for (size_t i = 0; i < COUNT_OF(server->clients); i++)
        if (server->clients[i].server)
            client_close(&server->clients[i]);
    fd_close(&server->listener.fd);
    if (server->refusal->text[0])
        print_line(PRINT_NOTICE, REFUSAL_PREFIX "%.*s", (int)sizeof(server->refusal->text),
                   server->refusal->text);
    munmap(server->refusal, sizeof(*server->refusal));
    ssh_logins_free(server->logins);
    signer_free(STEAL(server->signer));
}
