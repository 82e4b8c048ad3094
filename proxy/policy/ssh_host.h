/* An entry of `ssh.hosts`: a login that keymoat's SSH agent signs. Pure. */
#pragma once

#include "base/endpoint.h"
#include "base/error.h"
#include "base/mem.h"

enum {
    SSH_PORT = 22
};

/* It follows the advice to allow a tunnel to that port. */
#define SSH_LOGIN_ADVICE                                                                       \
    "for 'keymoat run' to log in with the user's key, put 'ssh: {hosts: [USER@HOST]}' in the " \
    "policy instead, and start again"

struct ssh_host {
    char *user;
    struct endpoint endpoint; /* under tcp:// */
    bool has_port;
};

struct ssh_hosts {
    struct ssh_host *items;
    size_t count;
};

/* `USER@HOST[:PORT]`. The caller frees `user` after success. */
MUST_USE bool ssh_host_parse(struct slice text, struct ssh_host *host, struct error *error);

/* As a policy lists it, for free(). */
MUST_USE char *ssh_host_format(struct slice user, const struct endpoint *endpoint);

/* Whether ssh takes `name` as it stands: as no option, pattern or token. */
bool ssh_name_is_plain(struct slice name);
