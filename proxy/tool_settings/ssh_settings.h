/* What the user's ssh would do outside. `ssh -G` and `ssh-keygen -F` say so, once it is sure that
 * the workload can change none of the files that they read. */
#pragma once

#include "policy/ssh_host.h"
#include "ssh/host_key.h"
#include "tool_settings/ssh_tools.h"

struct ssh_user {
    struct strings writable;
    struct tool_config tools;
    char *name, *home; /* from the passwd file, as for ssh */
    char *ssh, *ssh_keygen;
    struct strings variables; /* for both, with NULL at the end */
    struct strings names;     /* the listed hosts' own, and what may be aliases of them */
};

/* Free `user` either way. */
MUST_USE bool ssh_user_open(struct ssh_user *user, const struct view_builder *builder,
                            const struct ssh_hosts *hosts, struct error *error);
void ssh_user_free(struct ssh_user *user);

/* Fail if the workload could change, make or remove `path`. */
MUST_USE bool ssh_user_check_path(const struct ssh_user *user, const char *path,
                                  struct error *error);

/* Append the public half of a private key that has no passphrase, in whatever format. */
bool ssh_user_derive_key(const struct ssh_user *user, const char *path, struct buf *key);

/* For one destination. Paths are expanded. */
struct ssh_settings {
    char *name; /* as it is typed */
    char *user;
    struct endpoint endpoint;
    char *key_alias, *agent; /* or NULL */
    struct strings identity_files, known_hosts_files;
    bool identities_only, has_proxy, has_revocation_list;
};

/* `host` gives the user and any port, or is NULL. Free `settings` either way. */
MUST_USE bool ssh_settings_read(struct ssh_settings *settings, const struct ssh_user *user,
                                const char *name, const struct ssh_host *host, struct error *error);

/* The name under which known_hosts has the host, for free(). */
MUST_USE char *ssh_settings_known_name(const struct ssh_settings *settings);

MUST_USE bool ssh_settings_read_known(const struct ssh_settings *settings,
                                      const struct ssh_user *user, struct known_host *known,
                                      struct error *error);

void ssh_settings_free(struct ssh_settings *settings);
