#include "ssh/agent_message.h"

#include <openssl/sha.h>

#include "ssh/public_key.h"
#include "ssh/wire.h"

enum {
    FLAG_RSA_SHA256 = 2,
    FLAG_RSA_SHA512 = 4,
    USERAUTH_REQUEST = 50,
};

static const char malformed[] = "the request is malformed";
static const char unsupported[] = "this agent only signs for git, and listed logins";

static struct agent_request refuse(const char *refusal)
{
    return (struct agent_request){.refusal = refusal};
}

static bool is_hash(struct slice algorithm, struct slice hash)
{
    return (slice_equal(algorithm, S("sha256")) && hash.len == SHA256_DIGEST_LENGTH) ||
           (slice_equal(algorithm, S("sha512")) && hash.len == SHA512_DIGEST_LENGTH);
}

/* It is the hash of a key exchange, so nothing else that a host key signs passes for one. */
static bool take_session(struct slice *rest, struct slice *session)
{
    return ssh_take_string(rest, session) &&
           (session->len == SHA_DIGEST_LENGTH || session->len == SHA256_DIGEST_LENGTH ||
            session->len == SHA384_DIGEST_LENGTH || session->len == SHA512_DIGEST_LENGTH);
}

static bool take_word(struct slice *rest, struct slice word)
{
    struct slice string;

    return ssh_take_string(rest, &string) && slice_equal(string, word);
}

/* An RSA key's algorithm is named for its hash (RFC 8332), and any other for the key's type. */
static bool take_algorithm(struct slice *rest, struct slice key, uint32_t flags)
{
    struct slice type = ssh_key_type(key), name;

    if (!ssh_take_string(rest, &name))
        return false;
    if (slice_skip(&type, S("ssh-rsa")) &&
        !slice_skip(&name, flags == FLAG_RSA_SHA256 ? S("rsa-sha2-256") : S("rsa-sha2-512")))
        return false;
    return slice_equal(name, type);
}

/* RFC 4252 section 7, and the host-bound method of OpenSSH's PROTOCOL. */
static struct agent_request parse_login(struct slice key, struct slice data, uint32_t flags)
{
    struct agent_request request = {.kind = AGENT_SIGN_LOGIN, .key = key};
    struct slice method;

    if (!take_session(&data, &request.session) ||
        slice_big_endian(slice_take(&data, 1)) != USERAUTH_REQUEST)
        return refuse(unsupported);
    if (!ssh_take_string(&data, &request.user) || !take_word(&data, S("ssh-connection")) ||
        !ssh_take_string(&data, &method) || !slice_skip(&data, S("\1")) ||
        !take_algorithm(&data, key, flags) || !take_word(&data, key))
        return refuse(malformed);

    bool is_whole = slice_equal(method, S("publickey-hostbound-v00@openssh.com"))
                        ? ssh_take_string(&data, &request.host_key) && request.host_key.len
                        : slice_equal(method, S("publickey"));

    return is_whole && !data.len ? request : refuse(malformed);
}

/* OpenSSH's PROTOCOL.sshsig, section 3. */
static struct agent_request parse_sshsig(struct slice key, struct slice data)
{
    struct slice space, reserved, algorithm, hash;

    if (!ssh_take_string(&data, &space) || !ssh_take_string(&data, &reserved) || reserved.len ||
        !ssh_take_string(&data, &algorithm) || !ssh_take_string(&data, &hash) || data.len ||
        !is_hash(algorithm, hash))
        return refuse(malformed);
    if (!slice_equal(space, S("git")))
        return refuse("this agent signs only in the namespace git");
    return (struct agent_request){.kind = AGENT_SIGN_GIT_HASH, .key = key, .data = hash};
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
    return slice_skip(&data, S("SSHSIG")) ? parse_sshsig(key, data) : parse_login(key, data, flags);
}

static struct agent_request parse_bind(struct slice rest)
{
    struct agent_request request = {.kind = AGENT_BIND};

    if (!ssh_take_string(&rest, &request.host_key) || !take_session(&rest, &request.session) ||
        !ssh_take_string(&rest, &request.signature) || rest.len != 1 || (uint8_t)rest.ptr[0] > 1)
        return refuse(malformed);
    request.is_forwarded = rest.ptr[0];
    return request;
}

static struct agent_request parse_extension(struct slice rest)
{
    struct slice name, key, text;

    if (!ssh_take_string(&rest, &name))
        return refuse(malformed);
    if (slice_equal(name, S(AGENT_BIND_EXTENSION)))
        return parse_bind(rest);
    if (!slice_equal(name, S(AGENT_GIT_EXTENSION)))
        return refuse(unsupported);
    if (!ssh_take_string(&rest, &key) || !ssh_take_string(&rest, &text) || rest.len)
        return refuse(malformed);
    return (struct agent_request){.kind = AGENT_SIGN_GIT_TEXT, .key = key, .data = text};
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

void agent_add_identities(struct buf *out, struct slice keys, struct slice comment)
{
    AUTO_BUF struct buf listed = {0};
    uint32_t count = 0;

    for (struct slice key; ssh_take_string(&keys, &key); count++) {
        ssh_add_string(&listed, key);
        ssh_add_string(&listed, comment);
    }
    buf_add_byte(out, AGENT_IDENTITIES_ANSWER);
    ssh_add_number(out, count);
    buf_add(out, buf_slice(&listed));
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
