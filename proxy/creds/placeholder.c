#include "creds/placeholder.h"

#include "base/encode.h"
#include "base/mem.h"
#include "creds/binding.h"

enum {
    RANDOM_BYTES = 16
};

bool placeholder_key_open(const char *folder, struct inputs *inputs, struct keyfile *key,
                          struct error *error)
{
    AUTO_FREE char *path = mem_format("%s/placeholder.key", folder);

    return keyfile_create(path, error) && keyfile_read(inputs, path, key, error);
}

/* Each row has the prefixes of one vendor's tokens. One that starts another comes after it. */
static const char *const prefixes[][6] = {
    {"github_pat_", "ghp_", "gho_", "ghu_", "ghs_"},
    {"glpat-", "glcbt-", "gldt-"},
    {"sk-ant-api03-", "sk-ant-oat01-", "sk-ant-admin01-", "sk-ant-"},
    {"sk-proj-", "sk-svcacct-", "sk-admin-", "sk-"},
};

static const char *find_prefix(const char *const *row, struct slice text)
{
    while (*row && !slice_starts(text, slice_of(*row)))
        row++;
    return *row;
}

static bool is_shared_with_preset(const struct keyring *keyring, const struct binding *binding)
{
    FOR_EACH (other, keyring->bindings)
        if (other->leader == binding->leader && credential_is_from_preset(other->credential))
            return true;
    return false;
}

char *placeholder_form(const struct keyring *keyring, const struct binding *binding)
{
    const char *form = binding->credential->placeholder;
    const struct secret *secret = binding_lease(keyring, binding)->secret;

    for (size_t i = 0; form && secret && i < COUNT_OF(prefixes); i++) {
        const char *written = find_prefix(prefixes[i], slice_of(form));
        CLEANUP(secret_text_wipe) struct secret_text token = {0};

        if (!written)
            continue;
        secret_text_add_secret(&token, secret);

        const char *real = find_prefix(prefixes[i], buf_slice(&token.buf));

        if (real && is_shared_with_preset(keyring, binding))
            return mem_format("%s%s", real, form + strlen(written));
        break;
    }
    return form ? mem_strdup(form) : NULL;
}

char *placeholder_derive(const struct keyfile *key, const char *variable, const char *form)
{
    AUTO_FREE char *label = mem_format("keymoat-placeholder-v1\n%s", variable);
    AUTO_BUF struct buf text = {0};
    struct keyfile_digest random = keyfile_sign(key, slice_of(label));

    for (struct slice rest = slice_of(form ? form : "placeholder-{random}"); rest.len;) {
        if (slice_skip(&rest, S("{random}")))
            encode_hex(&text, (struct slice){random.bytes, RANDOM_BYTES});
        else
            buf_add(&text, slice_take(&rest, 1));
    }
    return slice_dup(buf_slice(&text));
}

char *placeholder_fixed(const struct credential *credential)
{
    struct keyfile key;

    memset(key.hex, '0', sizeof(key.hex));
    return placeholder_derive(&key, credential->env, credential->placeholder);
}
