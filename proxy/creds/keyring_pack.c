/* A keyring on its way to another process. Credentials and sources go as indexes into the policy.
 */
#include "creds/binding.h"
#include "creds/keyring.h"

static void pack_credential(struct buf *out, const struct policy *policy,
                            const struct credential *credential, size_t *service)
{
    const struct service *const *services = (const struct service *const *)policy->services.items;

    /* Both lists of a keyring are in the order of the services, so the search goes on from the last
     * one. */
    for (;; ++*service) {
        FOR_EACH (each, services[*service]->credentials) {
            if (each == credential) {
                pack_number(out, *service);
                pack_number(out, (size_t)(each - services[*service]->credentials.items));
                return;
            }
        }
    }
}

/* Sets `service` and `credential`, or fails. */
static bool unpack_credential(struct unpacker *in, const struct policy *policy,
                              struct binding *binding)
{
    uint64_t service = unpack_number(in), credential = unpack_number(in);

    if (!unpack_expect(in, service < policy->services.count &&
                               credential < policy->services.items[service]->credentials.count))
        return false;
    binding->service = policy->services.items[service];
    binding->credential = &binding->service->credentials.items[credential];
    return true;
}

/* `source` may be NULL. */
static void pack_source(struct buf *out, const struct binding *binding,
                        const struct secret_source *source)
{
    pack_number(out, source ? (size_t)(source - binding->credential->sources.items) + 1 : 0);
}

static struct secret_source *unpack_source(struct unpacker *in, const struct binding *binding)
{
    uint64_t number = unpack_number(in);

    return unpack_expect(in, number <= binding->credential->sources.count) && number
               ? &binding->credential->sources.items[number - 1]
               : NULL;
}

void keyring_pack(struct buf *out, const struct keyring *keyring)
{
    size_t service = 0;

    pack_number(out, keyring->bindings.count);
    FOR_EACH (binding, keyring->bindings) {
        pack_credential(out, keyring->policy, binding->credential, &service);
        pack_source(out, binding, binding->source);
        pack_number(out, binding->is_renewed);
        pack_string(out, binding->placeholder);
        pack_string(out, binding->url);
        pack_number(out, binding->lease.lifetime_ms);
        secret_pack(out, binding->lease.secret);
        secret_pack(out, binding->lease.key_id);
        secret_pack(out, binding->lease.session_token);
    }
    service = 0;
    pack_number(out, keyring->logins.count);
    FOR_EACH (login, keyring->logins)
        pack_credential(out, keyring->policy, *login, &service);
}

struct keyring *keyring_unpack(struct unpacker *in, const struct policy *policy)
{
    struct keyring *keyring = NEW(struct keyring);
    struct binding binding = {0};

    keyring->policy = policy;
    for (size_t left = unpack_count(in); left && unpack_credential(in, policy, &binding); left--) {
        binding.source = unpack_source(in, &binding);
        unpack_expect(in, binding.source != NULL);
        binding.is_renewed = unpack_number(in);
        binding.placeholder = unpack_string(in, true);
        binding.url = unpack_string(in, true);
        binding.lease.lifetime_ms = unpack_number(in);
        binding.lease.secret = secret_unpack(in);
        binding.lease.key_id = secret_unpack(in);
        binding.lease.session_token = secret_unpack(in);
        keyring_add(keyring, binding);
    }
    for (size_t left = unpack_count(in); left && unpack_credential(in, policy, &binding); left--)
        VEC_PUSH(keyring->logins, binding.credential);
    return keyring;
}

/* The source is packed with what resolving found out about it, since compiling cannot find that. */
static void pack_root(struct buf *out, const struct binding *binding, const struct root *root)
{
    pack_source(out, binding, root->source);
    if (!root->source)
        return;
    secret_pack(out, root->secret);
    pack_number(out, root->is_followed);
    pack_number(out, root->source->refuses_links);
    pack_string(out, root->source->helper.program);
    pack_string(out, root->source->helper.search);
    pack_string(out, root->source->helper.untrusted_word);
}

static void unpack_root(struct unpacker *in, const struct binding *binding, struct root *root)
{
    struct secret_source *source = unpack_source(in, binding);

    if (!unpack_expect(in, !source || !source->helper.search) || !source)
        return;
    root->source = source;
    root->secret = secret_unpack(in);
    root->is_followed = unpack_number(in);
    source->refuses_links = unpack_number(in);
    source->helper.program = unpack_string(in, true);
    source->helper.search = unpack_string(in, true);

    AUTO_FREE char *untrusted_word = unpack_string(in, true);

    FOR_EACH (word, source->helper.command)
        if (untrusted_word && strcmp(*word, untrusted_word) == 0)
            source->helper.untrusted_word = *word;
}

void keyring_pack_minting(struct buf *out, const struct keyring *keyring)
{
    FOR_EACH (binding, keyring->bindings) {
        pack_root(out, binding, &binding->root);
        pack_root(out, binding, &binding->client);
    }
}

void keyring_unpack_minting(struct unpacker *in, struct keyring *keyring)
{
    FOR_EACH (binding, keyring->bindings) {
        unpack_root(in, binding, &binding->root);
        unpack_root(in, binding, &binding->client);
    }
}
