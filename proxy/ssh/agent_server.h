/* One connection of the workload's to keymoat's SSH agent. */
#pragma once

#include "audit/log.h"
#include "ssh/logins.h"

struct agent_server {
    struct signer *git; /* it has no key if git is not to sign */
    const struct ssh_logins *logins;
    struct audit_log *log;

    /* ssh shows no reason for a refusal, so this is told of each that concerns a login. */
    void (*explain)(void *owner, const char *cause);
    void *owner;
};

/* Answer until the client leaves, or passes a limit. It waits, and so runs in a child. */
void agent_server_run(int client, const struct agent_server *server);
