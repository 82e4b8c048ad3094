#include "ssh/binding.h"

#include <time.h>

#include "base/bounds.h"
#include "ssh/agent_transport.h"
#include "ssh/wire.h"

bool binding_open(struct binding *binding, const struct ssh_logins *logins, struct slice message,
                  struct error *error)
{
    const struct agent_request *request = &binding->request;

    binding->logins.count = 0;
    if (binding->is_tried)
        return error_set(error, "a connection to this agent serves only one session");
    binding->is_tried = true;
    buf_add(&binding->message, message);
    binding->request = agent_request_parse(buf_slice(&binding->message));
    if (request->is_forwarded)
        return error_set(error, "this agent cannot be forwarded; leave out -A and ForwardAgent");
    FOR_EACH (login, *logins)
        if (known_host_accepts(&login->known, request->host_key, login->principal,
                               (uint64_t)time(NULL)))
            VEC_PUSH(binding->logins, login);
    if (!binding->logins.count)
        return error_set(error,
                         "the server's key is not known for any host under 'ssh.hosts'; list "
                         "the host there, see that ssh to it works outside, and start again");
    if (host_key_has_signed(request->host_key, request->signature, request->session))
        return true;
    binding->logins.count = 0;
    return error_set(error, "the server has not signed this session by Ed25519, ECDSA, or RSA with "
                            "SHA-2");
}

void binding_list_keys(const struct binding *binding, struct buf *keys)
{
    FOR_EACH (login, binding->logins) {
        ssh_login_list_agent_keys(*login, buf_slice(&binding->message), keys);
        ssh_login_list_file_keys(*login, keys);
    }
}

static bool is_in_agent(const struct binding *binding, const struct ssh_login *login,
                        struct slice key)
{
    AUTO_BUF struct buf keys = {0};

    ssh_login_list_agent_keys(login, buf_slice(&binding->message), &keys);
    return ssh_list_contains(buf_slice(&keys), key);
}

/* The user's agent sees the bind too, so that a key which `ssh-add -h` has limited still works. */
static bool ask_agent(const struct binding *binding, const struct ssh_login *login,
                      struct slice message, int asker, struct buf *reply, struct error *error)
{
    struct slice signature;

    return (agent_call_bound(login->agent, buf_slice(&binding->message), message, SIGNING_WAIT_MS,
                             asker, reply) &&
            agent_take_reply(buf_slice(reply), AGENT_SIGN_RESPONSE, &signature)) ||
           error_set(error, "your ssh-agent would not sign; see that this login works outside");
}

static bool is_of_session(const struct binding *binding, const struct agent_request *request,
                          struct error *error)
{
    if (!binding->is_tried)
        return error_set(error, "the client did not say which server this login is for; use "
                                "OpenSSH 8.9 or later");
    if (!binding->logins.count)
        return error_set(error, "this connection's session was refused");
    return (slice_equal(request->session, binding->request.session) &&
            (!request->host_key.len ||
             slice_equal(request->host_key, binding->request.host_key))) ||
           error_set(error, "the login is for another session or server than was named");
}

bool binding_sign(const struct binding *binding, const struct agent_request *request,
                  struct slice message, int asker, struct buf *reply, const struct endpoint **host,
                  struct error *error)
{
    bool is_listed = false;

    if (!is_of_session(binding, request, error))
        return false;
    *host = &binding->logins.items[0]->host->endpoint;
    FOR_EACH (login, binding->logins) {
        struct identity *identity = ssh_login_find_identity(*login, request->key);

        if (!slice_equal(request->user, slice_of((*login)->host->user)))
            continue;
        is_listed = true;
        *host = &(*login)->host->endpoint;
        if (is_in_agent(binding, *login, request->key))
            return ask_agent(binding, *login, message, asker, reply, error);
        if (identity)
            return signer_forward(&identity->signer, message, asker, reply, error);
    }
    if (is_listed)
        return error_set(error, "your ssh would not use that key for this host");

    AUTO_FREE char *name =
        ssh_host_format(ssh_name_is_plain(request->user) ? request->user : S("USER"), *host);

    return error_set(error, "that user is not listed; add %s to 'ssh.hosts', and start again",
                     name);
}

void binding_free(struct binding *binding)
{
    buf_free(&binding->message);
    free(binding->logins.items);
}
