#include "supervisor/version.h"

static void pack_audit_settings(struct buf *out, const struct audit_settings *settings)
{
    pack_number(out, settings->rotate_size);
    pack_number(out, settings->keep_size);
    pack_number(out, settings->keep_ms);
    pack_number(out, settings->anchors.count);
    FOR_EACH (anchor, settings->anchors) {
        pack_string(out, anchor->path);
        pack_number(out, anchor->is_syslog);
    }
}

static void unpack_audit_settings(struct unpacker *in, struct audit_settings *settings)
{
    settings->rotate_size = unpack_number(in);
    settings->keep_size = unpack_number(in);
    settings->keep_ms = unpack_number(in);
    for (size_t left = unpack_count(in); left; left--) {
        struct audit_anchor anchor = {.path = unpack_string(in, false)};

        anchor.is_syslog = unpack_number(in);
        VEC_PUSH(settings->anchors, anchor);
    }
}

static void version_free(struct version *version)
{
    tenant_free(version->unpacked);
    inputs_free(&version->inputs);
    free(version->error);
    buf_wipe(&version->for_worker);
    strings_free(&version->reserved_names);
    free(version->name);
    free(version->hash);
    buf_wipe(&version->for_minting);
    FOR_EACH (anchor, version->audit.anchors)
        free(anchor->path);
    free(version->audit.anchors.items);
    free(version);
}

struct version *version_new(void)
{
    struct version *version = NEW(struct version);

    version->references = 1;
    return version;
}

void version_set_tenant(struct version *version, const struct tenant *tenant)
{
    const struct policy *policy = tenant->policy;
    const struct audit_settings *audit = &tenant->config->server.audit;

    version->name = policy->name ? mem_strdup(policy->name) : NULL;
    version->hash = mem_strdup(policy->hash);
    tenant_pack(tenant, &version->for_worker, &version->for_minting);
    version->audit =
        (struct audit_settings){audit->rotate_size, audit->keep_size, .keep_ms = audit->keep_ms};
    FOR_EACH (anchor, audit->anchors)
        VEC_PUSH(version->audit.anchors,
                 (struct audit_anchor){mem_strdup(anchor->path), anchor->is_syslog});
}

bool version_is_same(const struct version *a, const struct version *b)
{
    AUTO_BUF struct buf a_audit = {0}, b_audit = {0};

    pack_audit_settings(&a_audit, &a->audit);
    pack_audit_settings(&b_audit, &b->audit);
    return slice_equal(buf_slice(&a->for_worker), buf_slice(&b->for_worker)) &&
           slice_equal(buf_slice(&a->for_minting), buf_slice(&b->for_minting)) &&
           slice_equal(buf_slice(&a_audit), buf_slice(&b_audit)) &&
           (!a->hash || strcmp(a->hash, b->hash) == 0);
}

void version_pack(struct buf *out, const struct version *version)
{
    inputs_pack(out, &version->inputs);
    pack_string(out, version->error);
    pack_strings(out, &version->reserved_names);
    pack_string(out, version->name);
    pack_string(out, version->hash);
    pack_audit_settings(out, &version->audit);
    pack_bytes(out, buf_slice(&version->for_worker));
    pack_bytes(out, buf_slice(&version->for_minting));
}

struct version *version_unpack(struct slice packed)
{
    struct unpacker in = {.rest = packed};
    struct version *version = version_new();

    inputs_unpack(&in, &version->inputs);
    version->error = unpack_string(&in, true);
    unpack_strings(&in, &version->reserved_names);
    version->name = unpack_string(&in, true);
    version->hash = unpack_string(&in, true);
    unpack_audit_settings(&in, &version->audit);
    buf_add(&version->for_worker, unpack_bytes(&in));
    buf_add(&version->for_minting, unpack_bytes(&in));
    if (unpack_is_whole(&in))
        return version;
    version_free(version);
    return NULL;
}

struct tenant *version_tenant(struct version *version, struct error *error)
{
    if (!version->unpacked)
        version->unpacked =
            tenant_unpack(buf_slice(&version->for_worker), &version->for_minting, error);
    return version->unpacked;
}

struct version *version_hold(struct version *version)
{
    if (version)
        version->references++;
    return version;
}

void version_release(struct version **version)
{
    struct version *released = STEAL(*version);

    if (released && --released->references == 0)
        version_free(released);
}
