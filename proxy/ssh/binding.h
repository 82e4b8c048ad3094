/* What ties one connection of the agent's to one SSH session: OpenSSH's PROTOCOL.agent, section 1.
 *
 * A session's id is a hash over the server's key, and the server signs it. A login's signature
 * covers that id, and is worthless in any other session. So the agent learns whom a login is for
 * without having to believe the client. */
#pragma once

#include "ssh/agent_message.h"
#include "ssh/logins.h"

/* Zeroed, the client has named no session. */
struct binding {
    bool is_tried;
    struct buf message;
    struct agent_request request;         /* borrows from `message` */
    VEC(const struct ssh_login *) logins; /* those whose host it is; none after any refused bind */
};

MUST_USE bool binding_open(struct binding *binding, const struct ssh_logins *logins,
                           struct slice message, struct error *error);

/* Append the keys for the session's host, as a list of SSH strings. */
void binding_list_keys(const struct binding *binding, struct buf *keys);

/* Judge an AGENT_SIGN_LOGIN, which was parsed from `message`, and have it signed. It waits, until
 * the socket `asker` hangs up. `host` is set, even for a refusal, once that is known. */
MUST_USE bool binding_sign(const struct binding *binding, const struct agent_request *request,
                           struct slice message, int asker, struct buf *reply,
                           const struct endpoint **host, struct error *error);

void binding_free(struct binding *binding);
