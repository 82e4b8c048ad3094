/* The logins that keymoat's SSH agent signs, and the user's keys for each. */
#pragma once

#include "policy/ssh_host.h"
#include "ssh/host_key.h"
#include "ssh/signer.h"

/* One IdentityFile. Its signer has no private file if only the public half is there. */
struct identity {
    char *path;
    struct signer signer;
    struct buf certificate; /* may be empty */
};

/* An entry of `ssh.hosts`, as the user's ssh would make it under one name of its host. */
struct ssh_login {
    const struct ssh_host *host;
    char *principal; /* what the host's certificate must name */
    struct known_host known;
    char *agent;          /* the socket of the user's own; or NULL */
    bool identities_only; /* that agent's other keys are not used */
    VEC(struct identity *) identities;
};

/* Zeroed, there are none. */
struct ssh_logins {
    struct ssh_login *items;
    size_t count;
    VEC(struct identity *) identities; /* each login borrows from these */
};

/* Append to a list of SSH strings the keys that the user's agent has for the login; and those of
 * its files. `bind` is the session-bind message for that agent to see first, or is empty. */
void ssh_login_list_agent_keys(const struct ssh_login *login, struct slice bind, struct buf *keys);
void ssh_login_list_file_keys(const struct ssh_login *login, struct buf *keys);

/* The identity whose private file signs for `key`, or NULL. */
struct identity *ssh_login_find_identity(const struct ssh_login *login, struct slice key);

/* For each host with only locked keys, ask for a passphrase now, or say how to unlock one. What
 * `git` has unlocked is not asked for again. */
void ssh_logins_unlock(struct ssh_logins *logins, const struct signer *git);

void ssh_logins_free(struct ssh_logins *logins);
