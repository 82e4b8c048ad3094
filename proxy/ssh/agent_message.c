#include "ssh/agent_message.h"

#include <openssl/sha.h>

#include "ssh/public_key.h"
#include "ssh/wire.h"

enum {
    FLAG_RSA_SHA256 = 2,
    FLAG_RSA_SHA512 = 4,
};

static const char malformed[] = "the request is malformed";
static const char unsupported[] = "this agent only signs for git";

static struct agent_request refuse(const char *refusal)
{
    return (struct agent_request){.refusal = refusal};
}

static bool is_hash(struct slice algorithm, struct slice hash)
{
    return (slice_equal(algorithm, S("sha256")) && hash.len == SHA256_DIGEST_LENGTH) ||
           (slice_equal(algorithm, S("sha512")) && hash.len == SHA512_DIGEST_LENGTH);
}

/* OpenSSH's PROTOCOL.sshsig, section 3. No login starts with its preamble. */
static struct agent_request parse_signed_data(struct slice key, struct slice data)
{
    struct slice space, reserved, algorithm, hash;

    if (!slice_skip(&data, S("SSHSIG")))
        return refuse("this agent signs no login or certificate");
    if (!ssh_take_string(&data, &space) || !ssh_take_string(&data, &reserved) || reserved.len ||
        !ssh_take_string(&data, &algorithm) || !ssh_take_string(&data, &hash) || data.len ||
        !is_hash(algorithm, hash))
        return refuse(malformed);
    if (!slice_equal(space, S("git")))
        return refuse("this agent signs only in the namespace git");
    return (struct agent_request){AGENT_SIGN_GIT_HASH, key, hash, NULL};
}

/* With no flag, an RSA key would sign by SHA-1. */
static struct agent_request parse_sign_request(struct slice rest)
{
    struct slice key, data;
    uint32_t flags;

    if (!ssh_take_string(&rest, &key) || !ssh_take_string(&rest, &data) ||
        !ssh_take_number(&rest, &flags) || rest.len)
        return refuse(malformed);
    if (flags != FLAG_RSA_SHA256 && flags != FLAG_RSA_SHA512 &&
        (flags || slice_starts(ssh_key_type(key), S("ssh-rsa"))))
        return refuse("this agent does not use that signature algorithm");
    return parse_signed_data(key, data);
}

static struct agent_request parse_extension(struct slice rest)
{
    struct slice name, key, text;

    if (!ssh_take_string(&rest, &name) || !slice_equal(name, S(AGENT_GIT_EXTENSION)))
        return refuse(unsupported);
    if (!ssh_take_string(&rest, &key) || !ssh_take_string(&rest, &text) || rest.len)
        return refuse(malformed);
    return (struct agent_request){AGENT_SIGN_GIT_TEXT, key, text, NULL};
}

struct agent_request agent_request_parse(struct slice message)
{
    switch (slice_big_endian(slice_take(&message, 1))) {
    case AGENT_REQUEST_IDENTITIES:
        return message.len ? refuse(malformed) : (struct agent_request){.kind = AGENT_LIST};
    case AGENT_SIGN_REQUEST:
        return parse_sign_request(message);
    case AGENT_EXTENSION:
        return parse_extension(message);
    default:
        return refuse(unsupported);
    }
}

void agent_add_git_request(struct buf *out, struct slice key, struct slice text)
{
    buf_add_byte(out, AGENT_EXTENSION);
    ssh_add_string(out, S(AGENT_GIT_EXTENSION));
    ssh_add_string(out, key);
    ssh_add_string(out, text);
}

void agent_add_identity(struct buf *out, struct slice key, struct slice comment)
{
    buf_add_byte(out, AGENT_IDENTITIES_ANSWER);
    ssh_add_number(out, 1);
    ssh_add_string(out, key);
    ssh_add_string(out, comment);
}

void agent_add_reply(struct buf *out, enum agent_message_type type, struct slice string)
{
    buf_add_byte(out, (char)type);
    ssh_add_string(out, string);
}

bool agent_take_reply(struct slice message, enum agent_message_type type, struct slice *string)
{
    return slice_big_endian(slice_take(&message, 1)) == type && ssh_take_string(&message, string) &&
           !message.len;
}
