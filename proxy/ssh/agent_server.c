#include "ssh/agent_server.h"

#include <errno.h>
#include <openssl/sha.h>

#include "audit/record.h"
#include "base/bounds.h"
#include "base/encode.h"
#include "ssh/agent_message.h"
#include "ssh/agent_transport.h"
#include "ssh/public_key.h"

struct session {
    struct agent_transport client;
    struct signer *signer;
    struct audit_log *log;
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

static bool sign(const struct session *session, const struct agent_request *request,
                 struct slice message, struct buf *reply, struct error *error)
{
    AUTO_BUF struct buf signature = {0};

    if (request->kind == AGENT_REFUSED)
        return error_set(error, "%s", request->refusal);
    if (!names_key(session->signer, request))
        return error_set(error, "only the key in your global git settings signs here; to give one "
                                "project another, use includeIf \"gitdir:…\" there");
    if (request->kind == AGENT_SIGN_GIT_HASH)
        return signer_forward(session->signer, message, session->client.fd, reply, error);
    if (!signer_sign_text(session->signer, request->data, session->client.fd, &signature, error))
        return false;
    agent_add_reply(reply, AGENT_SUCCESS, buf_slice(&signature));
    return true;
}

/* `cause` is NULL if it was signed. */
static bool record(const struct session *session, const struct agent_request *request,
                   const char *cause, struct error *error)
{
    AUTO_BUF struct buf key = {0}, hex = {0};
    uint8_t digest[SHA512_DIGEST_LENGTH];
    struct slice hash = request->data;

    if (request->kind == AGENT_SIGN_GIT_TEXT)
        hash = (struct slice){mem_must(SHA512((const uint8_t *)hash.ptr, hash.len, digest)),
                              sizeof(digest)};
    encode_hex(&hex, hash);
    if (!cause)
        ssh_key_fingerprint(&key, buf_slice(&session->signer->key));
    audit_record_signature(session->log, buf_slice(&key), buf_slice(&hex), cause);
    return audit_log_flush(session->log, error);
}

/* A signature that is not on record is not given out. */
static void answer(const struct session *session, struct slice message, struct buf *reply)
{
    const struct agent_request request = agent_request_parse(message);
    struct error error;

    if (request.kind == AGENT_LIST) {
        agent_add_identity(reply, buf_slice(&session->signer->key), S("keymoat: only for git"));
        return;
    }

    bool is_signed = sign(session, &request, message, reply, &error);

    if (record(session, &request, is_signed ? NULL : error.text, &error) && is_signed)
        return;
    buf_clear(reply);
    if (request.kind == AGENT_SIGN_GIT_TEXT)
        agent_add_reply(reply, AGENT_EXTENSION_FAILURE, slice_of(error.text));
    else
        buf_add_byte(reply, AGENT_FAILURE);
}

void agent_server_run(int client, struct signer *signer, struct audit_log *log)
{
    const struct session session = {{client, -1, AGENT_IDLE_MS}, signer, log};

    for (size_t count = 0; count < AGENT_REQUESTS_MAX; count++) {
        AUTO_BUF struct buf message = {0}, reply = {0};
        struct error ignored;

        if (!agent_receive(&session.client, &message)) {
            if (errno == EMSGSIZE)
                record(&session, &(struct agent_request){0}, "the request is too large", &ignored);
            return;
        }
        answer(&session, buf_slice(&message), &reply);
        if (!agent_send(&session.client, buf_slice(&reply)))
            return;
    }
}
