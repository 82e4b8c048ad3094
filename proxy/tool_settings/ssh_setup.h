/* From `ssh.hosts` to the logins that keymoat's SSH agent signs, and to what ssh inside is told:
 * the hosts' keys, their aliases, and which public key goes with each. */
#pragma once

#include "files/view_builder.h"
#include "home/initial_files.h"
#include "ssh/logins.h"

struct ssh_setup_request {
    const struct ssh_hosts *hosts; /* `logins` borrows from them */
    const struct strings *granted;
    struct view_builder *builder;     /* the private keys are hidden */
    struct initial_files *home_files; /* with the policy's in it already */
};

MUST_USE bool ssh_setup_read(struct ssh_logins *logins, const struct ssh_setup_request *request,
                             struct error *error);
