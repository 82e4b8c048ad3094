#include "ssh/agent_server.h"

#include <errno.h>
#include <openssl/sha.h>

#include "audit/record.h"
#include "base/bounds.h"
#include "base/encode.h"
#include "ssh/agent_message.h"
#include "ssh/agent_transport.h"
#include "ssh/binding.h"
#include "ssh/public_key.h"
#include "ssh/wire.h"

struct session {
    struct agent_transport client;
    const struct agent_server *server;
    struct binding binding;
};

static bool names_key(const struct signer *signer, const struct agent_request *request)
{
    AUTO_BUF struct buf key = {0};

    if (request->kind == AGENT_SIGN_GIT_HASH)
        return slice_equal(request->key, buf_slice(&signer->key));

    struct slice line = request->key;

    slice_skip(&line, S("key::")); /* git 2.34 takes that for the start of a file's name */
    if (ssh_key_parse(&key, line))
        return slice_equal(buf_slice(&key), buf_slice(&signer->key));
    return (signer->key_file && slice_equal(request->key, slice_of(signer->key_file))) ||
           (signer->private_file && slice_equal(request->key, slice_of(signer->private_file)));
}

static bool sign_for_git(const struct session *session, const struct agent_request *request,
                         struct slice message, struct buf *reply, struct error *error)
{
    struct signer *signer = session->server->git;
    AUTO_BUF struct buf signature = {0};

    if (session->binding.is_tried || !buf_len(&signer->key))
        return error_set(error, "nothing but a listed login is signed here");
    if (!names_key(signer, request))
        return error_set(error, "only the key in your global git settings signs here; to give one "
                                "project another, use includeIf \"gitdir:…\" there");
    if (request->kind == AGENT_SIGN_GIT_HASH)
        return signer_forward(signer, message, session->client.fd, reply, error);
    if (!signer_sign_text(signer, request->data, session->client.fd, &signature, error))
        return false;
    agent_add_reply(reply, AGENT_SUCCESS, buf_slice(&signature));
    return true;
}

/* `host` is NULL unless it is a login to a known one. `cause` is NULL if it was signed. */
static bool record(const struct session *session, const struct agent_request *request,
                   const struct endpoint *host, const char *cause, struct error *error)
{
    AUTO_BUF struct buf key = {0}, hex = {0}, host_key = {0};
    struct slice user = request->user, hash = request->data;
    struct slice bound = host ? session->binding.request.host_key : request->host_key;
    uint8_t digest[SHA512_DIGEST_LENGTH];

    if (request->kind == AGENT_SIGN_GIT_TEXT)
        hash = (struct slice){mem_must(SHA512((const uint8_t *)hash.ptr, hash.len, digest)),
                              sizeof(digest)};
    encode_hex(&hex, hash);
    if (!cause)
        ssh_key_fingerprint(&key, host ? request->key : buf_slice(&session->server->git->key));
    if (bound.len)
        ssh_key_fingerprint(&host_key, bound);
    audit_record_signature(session->server->log,
                           &(struct audit_signature){buf_slice(&key), buf_slice(&hex),
                                                     slice_take(&user, HOSTNAME_MAX), host,
                                                     buf_slice(&host_key), cause});
    return audit_log_flush(session->server->log, error);
}

/* Keys for logins are shown only to a client that has reached their host. */
static void list_keys(const struct session *session, struct buf *reply)
{
    const struct buf *git = &session->server->git->key;
    bool is_for_git = !session->binding.is_tried;
    AUTO_BUF struct buf keys = {0};

    if (is_for_git && buf_len(git))
        ssh_add_string(&keys, buf_slice(git));
    binding_list_keys(&session->binding, &keys);
    agent_add_identities(reply, buf_slice(&keys),
                         is_for_git ? S("keymoat: only for git") : S("keymoat"));
}

static bool serve(struct session *session, const struct agent_request *request,
                  struct slice message, struct buf *reply, const struct endpoint **host,
                  struct error *error)
{
    switch (request->kind) {
    case AGENT_LIST:
        list_keys(session, reply);
        return true;
    case AGENT_BIND:
        buf_add_byte(reply, AGENT_SUCCESS);
        return binding_open(&session->binding, session->server->logins, message, error);
    case AGENT_SIGN_LOGIN:
        return binding_sign(&session->binding, request, message, session->client.fd, reply, host,
                            error);
    case AGENT_SIGN_GIT_HASH:
    case AGENT_SIGN_GIT_TEXT:
        return sign_for_git(session, request, message, reply, error);
    case AGENT_REFUSED:
        break;
    }
    return error_set(error, "%s", request->refusal);
}

/* A signature that is not on record is not given out. */
static void answer(struct session *session, struct slice message, struct buf *reply)
{
    const struct agent_request request = agent_request_parse(message);
    const struct endpoint *host = NULL;
    struct error error;
    bool is_served = serve(session, &request, message, reply, &host, &error);

    if (is_served && (request.kind == AGENT_LIST || request.kind == AGENT_BIND))
        return;
    if (record(session, &request, host, is_served ? NULL : error.text, &error) && is_served)
        return;
    if (request.kind == AGENT_BIND || request.kind == AGENT_SIGN_LOGIN)
        session->server->explain(session->server->owner, error.text);
    buf_clear(reply);
    if (request.kind == AGENT_SIGN_GIT_TEXT)
        agent_add_reply(reply, AGENT_EXTENSION_FAILURE, slice_of(error.text));
    else
        buf_add_byte(reply, AGENT_FAILURE);
}

void agent_server_run(int client, const struct agent_server *server)
{
    struct session session = {.client = {client, -1, AGENT_IDLE_MS}, .server = server};

    for (size_t count = 0; count < AGENT_REQUESTS_MAX; count++) {
        AUTO_BUF struct buf message = {0}, reply = {0};
        struct error ignored;

        if (!agent_receive(&session.client, &message)) {
            if (errno == EMSGSIZE)
                record(&session, &(struct agent_request){0}, NULL, "the request is too large",
                       &ignored);
            break;
        }
        answer(&session, buf_slice(&message), &reply);
        if (!agent_send(&session.client, buf_slice(&reply)))
            break;
    }
    binding_free(&session.binding);
}
