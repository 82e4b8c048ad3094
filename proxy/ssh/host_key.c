#include "ssh/host_key.h"

#include "base/mem.h"
#include "registry/tool_config.h"
#include "ssh/public_key.h"
#include "ssh/signature.h"
#include "ssh/wire.h"

#define CERTIFICATE_SUFFIX "-cert-v01@openssh.com"

enum {
    CERTIFICATE_OF_HOST = 2
};

/* OpenSSH's PROTOCOL.certkeys. */
struct certificate {
    uint32_t kind;
    uint64_t valid_after, valid_before;
    struct slice principals, critical_options, authority, signed_part, signature;
};

/* Append the key that a certificate is for, and leave the rest in `rest`. */
static bool take_certified_key(struct slice *rest, struct buf *plain)
{
    struct slice type, field;

    if (!ssh_take_string(rest, &type) || !slice_ends(type, S(CERTIFICATE_SUFFIX)) ||
        !ssh_take_string(rest, &field)) /* the nonce */
        return false;
    type.len -= strlen(CERTIFICATE_SUFFIX);
    ssh_add_string(plain, type);
    for (int left = slice_equal(type, S("ssh-ed25519")) ? 1 : 2; left; left--) {
        if (!ssh_take_string(rest, &field))
            return false;
        ssh_add_string(plain, field);
    }
    return true;
}

static bool take_long(struct slice *rest, uint64_t *number)
{
    struct slice bytes = slice_take(rest, sizeof(*number));

    *number = slice_big_endian(bytes);
    return bytes.len == sizeof(*number);
}

static bool parse_certificate(struct slice key, struct buf *plain, struct certificate *parsed)
{
    struct slice rest = key, id, extensions, reserved;
    uint64_t serial;

    if (!take_certified_key(&rest, plain) || !take_long(&rest, &serial) ||
        !ssh_take_number(&rest, &parsed->kind) || !ssh_take_string(&rest, &id) ||
        !ssh_take_string(&rest, &parsed->principals) || !take_long(&rest, &parsed->valid_after) ||
        !take_long(&rest, &parsed->valid_before) ||
        !ssh_take_string(&rest, &parsed->critical_options) ||
        !ssh_take_string(&rest, &extensions) || !ssh_take_string(&rest, &reserved) ||
        !ssh_take_string(&rest, &parsed->authority))
        return false;
    parsed->signed_part = (struct slice){key.ptr, key.len - rest.len};
    return ssh_take_string(&rest, &parsed->signature) && !rest.len;
}

bool host_key_has_signed(struct slice key, struct slice signature, struct slice data)
{
    AUTO_BUF struct buf plain = {0};
    struct certificate certificate;

    return ssh_signature_is_valid(
        parse_certificate(key, &plain, &certificate) ? buf_slice(&plain) : key, signature, data);
}

static bool has(const struct buf *list, struct slice key)
{
    return ssh_list_contains(buf_slice(list), key);
}

/* A certificate with no principal would stand for any host, so it stands for none. */
static bool certifies(const struct certificate *certificate, const char *principal, uint64_t now)
{
    return certificate->kind == CERTIFICATE_OF_HOST && !certificate->critical_options.len &&
           certificate->valid_after <= now && now < certificate->valid_before &&
           ssh_list_contains(certificate->principals, slice_of(principal)) &&
           ssh_signature_is_valid(certificate->authority, certificate->signature,
                                  certificate->signed_part);
}

bool known_host_accepts(const struct known_host *known, struct slice key, const char *principal,
                        uint64_t now)
{
    AUTO_BUF struct buf plain = {0};
    struct certificate certificate;

    if (has(&known->revoked, key))
        return false;
    if (!parse_certificate(key, &plain, &certificate))
        return has(&known->keys, key);
    if (has(&known->revoked, buf_slice(&plain)) || has(&known->revoked, certificate.authority))
        return false;
    return has(&known->keys, buf_slice(&plain)) ||
           (has(&known->authorities, certificate.authority) &&
            certifies(&certificate, principal, now));
}

/* As in ssh, to revoke a certificate is to revoke its key. */
static void add_revoked(struct known_host *known, struct slice key)
{
    AUTO_BUF struct buf plain = {0};
    struct slice rest = key;

    ssh_add_string(&known->revoked, take_certified_key(&rest, &plain) ? buf_slice(&plain) : key);
}

void known_host_add_lines(struct known_host *known, struct slice lines)
{
    for (struct slice line, first, hosts; tool_config_take_word(&lines, "\r\n", &line);) {
        AUTO_BUF struct buf key = {0};

        if (!tool_config_take_word(&line, " \t", &first) || first.ptr[0] == '#' ||
            (first.ptr[0] == '@' && !tool_config_take_word(&line, " \t", &hosts)) ||
            !ssh_key_parse(&key, line))
            continue;
        if (slice_equal(first, S("@revoked")))
            add_revoked(known, buf_slice(&key));
        else if (slice_equal(first, S("@cert-authority")))
            ssh_add_string(&known->authorities, buf_slice(&key));
        else if (first.ptr[0] != '@')
            ssh_add_string(&known->keys, buf_slice(&key));
    }
}

static void format_list(struct buf *out, const char *marker, const char *name,
                        const struct buf *list)
{
    for (struct slice rest = buf_slice(list), key; ssh_take_string(&rest, &key);) {
        buf_format(out, "%s%s ", marker, name);
        ssh_key_format(out, key);
        buf_add_byte(out, '\n');
    }
}

void known_host_format(struct buf *out, const struct known_host *known, const char *name)
{
    format_list(out, "", name, &known->keys);
    format_list(out, "@cert-authority ", name, &known->authorities);
    format_list(out, "@revoked ", name, &known->revoked);
}

void known_host_free(struct known_host *known)
{
    buf_free(&known->keys);
    buf_free(&known->authorities);
    buf_free(&known->revoked);
}
