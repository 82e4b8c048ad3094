/* The socket of keymoat's SSH agent. The supervisor only accepts: a child serves each connection,
 * so the loop reads none of the workload's bytes and waits for no key. */
#pragma once

#include "base/bounds.h"
#include "sandbox/view.h"
#include "ssh/logins.h"
#include "supervisor/state.h"

/* Zeroed, it is closed. */
struct agent_socket {
    struct signer *signer;
    struct ssh_logins *logins;
    struct supervisor *supervisor;
    int denials;           /* the workload's file of them; borrowed */
    struct error *refusal; /* the latest of a login, in memory that the children share */
    struct watcher listener;
    struct agent_client {
        struct agent_socket *server; /* NULL while this place is free */
        struct disk_job start;
        struct watcher exit; /* of the child */
        pid_t child;
        int fd;
    } clients[AGENT_CLIENTS_MAX];
};

/* Listen in `folder`, which is the run's own, and add to `view` what git inside needs. With no key
 * in `signer` and no logins, the socket stays closed, and the functions below do nothing. */
MUST_USE bool agent_socket_open(struct agent_socket *server, struct signer *signer,
                                struct ssh_logins *logins, const char *folder, struct view *view,
                                struct error *error);

/* Call it before the terminal is given to the command. */
void agent_socket_start(struct agent_socket *server, struct supervisor *supervisor, int denials);

/* Call it once the disk thread is closed, and before the log is sealed. It says why a login was
 * last refused. */
void agent_socket_close(struct agent_socket *server);
