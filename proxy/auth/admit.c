#include "auth/admit.h"

#include "auth/admit_claims.h"
#include "redact/utf16.h"

const char admit_needs_check[] = "its JWT waited too long to be checked";
const char admit_awaits_keys[] = "the keys of its JWT's issuer are still being fetched";

/* In the supervisor. */

static bool pack_key_file(const char *path, struct inputs *inputs, struct buf *packed,
                          struct error *error)
{
    AUTO_BUF struct buf bytes = {0}, decoded = {0};
    CLEANUP(jwks_free) struct jwks keys = {0};

    if (!inputs_read(inputs, path, JWKS_MAX, &bytes, error))
        return false;

    struct slice text = buf_slice(utf16_decode(&decoded, buf_slice(&bytes)) ? &decoded : &bytes);
    const char *problem = jwks_parse(text, &keys);

    if (problem || keys.flaw)
        return error_set(error, "%s, for 'admit': %s", path, problem ? problem : keys.flaw);
    pack_bytes(packed, text);
    return true;
}

static const struct admit_entry *first_with(const struct admit_entries *entries,
                                            const struct key_source *source)
{
    FOR_EACH (entry, *entries)
        if (key_source_equal(&entry->keys, source))
            return entry;
    return NULL;
}

/* After the entries comes each source once, with its JWKS if it is a file. */
bool admit_read(const struct admit_entries *entries, struct inputs *inputs, struct buf *packed,
                struct error *error)
{
    size_t urls = 0;

    admit_entries_pack(packed, entries);
    FOR_EACH (entry, *entries) {
        if (!entry->policy_is_claim && !token_is_name(slice_of(entry->policy)))
            return error_set(
                error, "'admit' has 'policy: %.80s', and a policy's name takes " TOKEN_NAME_RULE,
                entry->policy);
        if (first_with(entries, &entry->keys) != entry)
            continue;
        key_source_pack(packed, &entry->keys);
        if (entry->keys.file && !pack_key_file(entry->keys.file, inputs, packed, error))
            return false;
        if (entry->keys.url && ++urls > JWKS_URLS_MAX)
            return error_set(error, "'admit' has more than the limit of %d URLs", JWKS_URLS_MAX);
    }
    return true;
}

bool admit_packed_has_source(struct slice packed, const struct key_source *source)
{
    CLEANUP(admit_entries_free) struct admit_entries entries = {0};

    admit_entries_unpack(&(struct unpacker){.rest = packed}, &entries);
    return source->url && first_with(&entries, source);
}

/* In the worker: what is in force. */

static struct key_set **find_set(const struct admit *admit, const struct key_source *source)
{
    FOR_EACH (set, admit->sets)
        if (*set && key_source_equal(&(*set)->source, source))
            return set;
    return NULL;
}

static struct key_set *unpack_set(struct unpacker *in, struct admit *old)
{
    struct key_set *set = NEW(struct key_set);

    key_source_unpack(in, &set->source);

    struct key_set **kept = find_set(old, &set->source);

    if (kept) {
        key_set_free(set);
        set = STEAL(*kept);
    }
    if (set->source.file)
        unpack_expect(in, !key_set_put(set, unpack_bytes(in)));
    return set;
}

static void add_mark(struct admit_binding *binding, uint64_t mark)
{
    FOR_EACH (known, binding->marks)
        if (*known == mark)
            return;
    VEC_PUSH(binding->marks, mark);
}

/* An entry that is unchanged keeps its marks. One that has only been widened has those too, so that
 * letting in one more team cuts no other's sessions. The first mark is for new sessions. */
static void mark_entry(struct admit_binding *binding, const struct admit_entry *entry,
                       const struct admit *old, uint64_t *last_mark)
{
    FOR_EACH (earlier, old->entries)
        if (!binding->marks.count && admit_entry_covers(entry, earlier) &&
            admit_entry_covers(earlier, entry))
            add_mark(binding, old->bindings[earlier - old->entries.items].marks.items[0]);
    if (!binding->marks.count)
        add_mark(binding, ++*last_mark);
    FOR_EACH (earlier, old->entries)
        if (admit_entry_covers(entry, earlier))
            FOR_EACH (mark, old->bindings[earlier - old->entries.items].marks)
                add_mark(binding, *mark);
}

bool admit_unpack(struct admit *admit, struct slice packed)
{
    CLEANUP(admit_clear) struct admit old = *admit;
    struct unpacker in = {.rest = packed};

    *admit = (struct admit){.last_mark = old.last_mark};
    admit_entries_unpack(&in, &admit->entries);
    admit->bindings = mem_alloc((admit->entries.count + 1) * sizeof(*admit->bindings));
    while (in.rest.len && !in.has_failed)
        VEC_PUSH(admit->sets, unpack_set(&in, &old));
    for (size_t i = 0; i < admit->entries.count; i++) {
        struct key_set **set = find_set(admit, &admit->entries.items[i].keys);

        if (!set)
            return false;
        admit->bindings[i].set = *set;
        mark_entry(&admit->bindings[i], &admit->entries.items[i], &old, &admit->last_mark);
    }
    admit_update(admit);
    return unpack_is_whole(&in);
}

void admit_start(struct admit *admit, struct key_fetcher *fetcher)
{
    FOR_EACH (set, admit->sets)
        key_set_start(*set, fetcher);
}

static uint64_t voucher_of(uint64_t mark, const struct jwk *key)
{
    const uint64_t pair[] = {mark, key->hash};

    return slice_hash((struct slice){(const char *)pair, sizeof(pair)});
}

static int compare_vouchers(const void *a, const void *b)
{
    uint64_t first = *(const uint64_t *)a, second = *(const uint64_t *)b;

    return (first > second) - (first < second);
}

void admit_update(struct admit *admit)
{
    jwt_cache_clear(&admit->cache);
    admit->vouchers.count = 0;
    for (size_t i = 0; i < admit->entries.count; i++)
        FOR_EACH (mark, admit->bindings[i].marks)
            FOR_EACH (key, admit->bindings[i].set->keys)
                VEC_PUSH(admit->vouchers, voucher_of(*mark, key));
    VEC_SORT(admit->vouchers, compare_vouchers);
}

bool admit_vouches(const struct admit *admit, uint64_t voucher)
{
    return admit->vouchers.count && bsearch(&voucher, admit->vouchers.items, admit->vouchers.count,
                                            sizeof(voucher), compare_vouchers);
}

void admit_clear(struct admit *admit)
{
    for (size_t i = 0; i < admit->entries.count; i++)
        free(admit->bindings[i].marks.items);
    FOR_EACH (set, admit->sets)
        if (*set)
            key_set_free(*set);
    admit_entries_free(&admit->entries);
    jwt_cache_clear(&admit->cache);
    free(admit->bindings);
    free(admit->sets.items);
    free(admit->vouchers.items);
    *admit = (struct admit){0};
}

/* In the worker: judging a JWT. The signature comes before the entries, so a forger learns nothing
 * of them, and costs no more than JWT_KEYS_TRIED_MAX checks. */

struct signer_search {
    struct slice issuer, key_id;
    const struct jws_algorithm *algorithm;
    uint64_t tried[JWT_KEYS_TRIED_MAX];
    size_t tried_count;
    const struct jwk *found;
};

static bool is_of_issuer(const struct key_source *source, struct slice issuer)
{
    return slice_equal(slice_of(source->issuer), issuer);
}

/* False if there is no room to try it. */
static bool try_key(struct signer_search *search, const struct jwk *key, const struct jws *jws)
{
    for (size_t i = 0; i < search->tried_count; i++)
        if (search->tried[i] == key->hash)
            return true;
    if (search->tried_count == JWT_KEYS_TRIED_MAX)
        return false;
    search->tried[search->tried_count++] = key->hash;
    if (jwk_verify(key, search->algorithm, jws))
        search->found = key;
    return true;
}

/* The issuer may have a new key. One that it does not name shows only as a bad signature. */
static const char *explain_no_signer(struct admit *admit, const struct signer_search *search)
{
    bool is_known = false, is_fetching = false, has_problem = false;

    FOR_EACH (set, admit->sets) {
        if (!is_of_issuer(&(*set)->source, search->issuer))
            continue;
        is_known = true;
        is_fetching |= !(search->tried_count && search->key_id.len) && key_set_demand(*set);
        has_problem |= (*set)->problem || (*set)->call.is_pending;
    }
    return !is_known             ? "no entry of 'admit' has its JWT's issuer"
           : is_fetching         ? admit_awaits_keys
           : search->tried_count ? "its JWT's signature is not the issuer's"
           : has_problem         ? "the gateway could not fetch the keys of its JWT's issuer"
                                 : "the issuer has no key with its JWT's 'kid' and 'alg'";
}

static const char *find_signer(struct admit *admit, struct signer_search *search,
                               const struct jws *jws)
{
    FOR_EACH (set, admit->sets) {
        if (!is_of_issuer(&(*set)->source, search->issuer))
            continue;
        FOR_EACH (key, (*set)->keys) {
            if (jwk_fits(key, search->algorithm, search->key_id) && !try_key(search, key, jws))
                return "too many of the issuer's keys could have signed its JWT; give each a "
                       "'kid' of its own";
            if (search->found)
                return NULL;
        }
    }
    return explain_no_signer(admit, search);
}

static const char *find_entry(const struct admit *admit, struct slice issuer, struct slice claims,
                              const struct admit_entry **found)
{
    bool has_audience = false;

    *found = NULL;
    FOR_EACH (entry, admit->entries) {
        if (!is_of_issuer(&entry->keys, issuer) || !admit_claims_have_audience(entry, claims))
            continue;
        has_audience = true;
        if (!admit_claims_match(entry, claims))
            continue;
        if (*found)
            return "its JWT matches two entries of 'admit'";
        *found = entry;
    }
    return *found         ? NULL
           : has_audience ? "its JWT's claims match no entry of 'admit'"
                          : "no entry of 'admit' has its JWT's audience";
}

static bool has_key(const struct key_set *set, const struct jwk *wanted)
{
    FOR_EACH (key, set->keys)
        if (key->hash == wanted->hash)
            return true;
    return false;
}

static const char *judge(struct admit *admit, const struct jws *jws, struct token *token,
                         uint64_t *voucher)
{
    AUTO_BUF struct buf issuer = {0}, key_id = {0}, algorithm = {0};
    struct signer_search search = {
        .issuer = jws_string(jws->claims, S("iss"), &issuer),
        .key_id = jws_string(jws->header, S("kid"), &key_id),
        .algorithm = jws_algorithm_find(jws_string(jws->header, S("alg"), &algorithm)),
    };
    const struct admit_entry *entry;
    const char *objection;

    if (!search.algorithm)
        return "its JWT's 'alg' is none of " JWS_ALGORITHMS_TEXT;
    if ((objection = find_signer(admit, &search, jws)) ||
        (objection = find_entry(admit, search.issuer, jws->claims, &entry)))
        return objection;

    const struct admit_binding *binding = &admit->bindings[entry - admit->entries.items];

    if (!has_key(binding->set, search.found))
        return key_set_demand(binding->set)
                   ? admit_awaits_keys
                   : "its JWT matches one entry of 'admit', and has the key of another";
    if (jws->not_before > time(NULL) + JWT_SKEW_S || jws->issued > time(NULL) + JWT_SKEW_S)
        return "its JWT's 'nbf' or 'iat' is in the future";
    *voucher = voucher_of(binding->marks.items[0], search.found);
    return admit_claims_read(entry, jws, token);
}

const char *admit_verify(struct admit *admit, struct slice text, bool may_check,
                         struct token *token, uint64_t *voucher)
{
    CLEANUP(jws_free) struct jws jws = {0};
    const char *objection;

    if (!admit->entries.count)
        return "it sent a JWT, and this gateway has no 'admit'";
    if (text.len <= TOKEN_MAX && jwt_cache_find(&admit->cache, text, token, voucher))
        return NULL;
    if ((objection = jws_parse(text, &jws)))
        return objection;
    objection = may_check ? judge(admit, &jws, token, voucher) : admit_needs_check;
    if (!objection)
        jwt_cache_put(&admit->cache, text, token, *voucher);
    return objection;
}
