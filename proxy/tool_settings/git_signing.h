/* How git inside signs: by keymoat's SSH agent, with the key that the user's global settings name.
 * Where it cannot, git is set up to fail with the reason. */
#pragma once

#include "sandbox/sandbox.h"
#include "ssh/signer.h"
#include "tool_settings/git_global.h"

/* The script that git inside has as its gpg.ssh.program. */
#define GIT_SIGNING_SCRIPT SANDBOX_FOLDER "/git-ssh-keygen"

/* Zeroed, it changes nothing. */
struct git_signing {
    struct signer signer; /* has a key if the agent is to run */
    struct buf script;
};

struct git_signing_request {
    const struct git_global *global;
    const struct project *project;
    const struct strings *granted;
    bool is_for_agent;
};

/* Append settings to `config`, after the user's own; and hide the private key. */
MUST_USE bool git_signing_read(struct git_signing *signing, struct buf *config,
                               struct view_builder *builder,
                               const struct git_signing_request *request, struct error *error);

void git_signing_free(struct git_signing *signing);
