/* Signing with the user's key, outside the sandbox. OpenSSH's programs, or the user's own, do the
 * signing: keymoat never uses the private key itself. */
#pragma once

#include "base/mem.h"
#include "base/spawn.h"

/* Zeroed, it has no key. */
struct signer {
    struct buf key;     /* the public one */
    char *key_file;     /* as the user's settings name it; or NULL if they spell the key out */
    char *private_file; /* or NULL */
    char *program;      /* ssh-keygen, or the user's gpg.ssh.program */
    char *ssh_agent, *ssh_add; /* or NULL */
    struct strings variables;  /* the environment for all three, but for SSH_AUTH_SOCK */
    bool is_routine;           /* git signs without being asked to, and by ssh-keygen */
    bool is_for_logins;        /* and not for git; it then has no `program` */

    char *folder;             /* out of the workload's reach; the caller sets it */
    struct spawned key_agent; /* an ssh-agent of keymoat's that has just this key; or pid 0 */
    char *key_socket;         /* its name in `folder` */
};

/* Add the whole environment for a program, with NULL at its end. */
void signer_list_variables(const struct signer *signer, struct strings *variables);

/* Whether the private file takes a passphrase, and no agent has the key. */
bool signer_is_locked(const struct signer *signer);

/* If it is locked, have ssh-add ask for the passphrase now, while the terminal is still the user's.
 * Returns whether it asked. */
bool signer_unlock(struct signer *signer);

/* Both wait, until the socket `asker` hangs up. The first appends an armored signature. The second
 * takes an agent's request that has been checked, and gives the reply. */
MUST_USE bool signer_sign_text(const struct signer *signer, struct slice text, int asker,
                               struct buf *signature, struct error *error);
MUST_USE bool signer_forward(struct signer *signer, struct slice request, int asker,
                             struct buf *reply, struct error *error);

void signer_free(struct signer *signer);
