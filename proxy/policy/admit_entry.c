#include "policy/admit_entry.h"

static bool same_text(const char *a, const char *b)
{
    return slice_equal(slice_of(a), slice_of(b));
}

bool key_source_equal(const struct key_source *a, const struct key_source *b)
{
    return same_text(a->issuer, b->issuer) && same_text(a->file, b->file) &&
           same_text(a->url, b->url) && same_text(a->ca_file, b->ca_file) &&
           same_text(a->token_file, b->token_file);
}

void key_source_pack(struct buf *out, const struct key_source *source)
{
    pack_string(out, source->issuer);
    pack_string(out, source->file);
    pack_string(out, source->url);
    pack_string(out, source->ca_file);
    pack_string(out, source->token_file);
}

void key_source_unpack(struct unpacker *in, struct key_source *source)
{
    source->issuer = unpack_string(in, false);
    source->file = unpack_string(in, true);
    source->url = unpack_string(in, source->file != NULL);
    source->ca_file = unpack_string(in, true);
    source->token_file = unpack_string(in, true);
}

void key_source_clear(struct key_source *source)
{
    free(source->issuer);
    free(source->file);
    free(source->url);
    free(source->ca_file);
    free(source->token_file);
}

static bool has_pattern(const struct wildcards *patterns, const char *text)
{
    FOR_EACH (pattern, *patterns)
        if (same_text(pattern->text, text))
            return true;
    return false;
}

static bool implies(const struct admit_condition *condition, const struct admit_condition *wider)
{
    FOR_EACH (pattern, condition->patterns)
        if (!has_pattern(&wider->patterns, pattern->text))
            return false;
    return same_text(condition->claim, wider->claim);
}

static bool demands(const struct admit_entry *entry, const struct admit_condition *wider)
{
    FOR_EACH (condition, entry->match)
        if (implies(condition, wider))
            return true;
    return false;
}

bool admit_entry_covers(const struct admit_entry *a, const struct admit_entry *b)
{
    if (!same_text(a->policy, b->policy) || a->policy_is_claim != b->policy_is_claim ||
        !same_text(a->keys.issuer, b->keys.issuer) || !same_text(a->audience, b->audience) ||
        !same_text(a->client, b->client) || !strings_equal(&a->session, &b->session))
        return false;
    FOR_EACH (condition, a->match)
        if (!demands(b, condition))
            return false;
    return true;
}

static void pack_condition(struct buf *out, const struct admit_condition *condition)
{
    pack_string(out, condition->claim);
    pack_number(out, condition->patterns.count);
    FOR_EACH (pattern, condition->patterns)
        pack_string(out, pattern->text);
}

static struct admit_condition unpack_condition(struct unpacker *in)
{
    struct admit_condition condition = {.claim = unpack_string(in, false)};
    struct error unused;

    for (size_t left = unpack_count(in); left; left--) {
        AUTO_FREE char *pattern = unpack_string(in, false);

        unpack_expect(in, wildcards_add(&condition.patterns, pattern, &unused));
    }
    return condition;
}

void admit_entries_pack(struct buf *out, const struct admit_entries *entries)
{
    pack_number(out, entries->count);
    FOR_EACH (entry, *entries) {
        key_source_pack(out, &entry->keys);
        pack_string(out, entry->audience);
        pack_number(out, entry->match.count);
        FOR_EACH (condition, entry->match)
            pack_condition(out, condition);
        pack_string(out, entry->policy);
        pack_number(out, entry->policy_is_claim);
        pack_string(out, entry->client);
        pack_strings(out, &entry->session);
    }
}

void admit_entries_unpack(struct unpacker *in, struct admit_entries *entries)
{
    for (size_t left = unpack_count(in); left; left--) {
        struct admit_entry entry = {0};

        key_source_unpack(in, &entry.keys);
        entry.audience = unpack_string(in, false);
        for (size_t conditions = unpack_count(in); conditions; conditions--)
            VEC_PUSH(entry.match, unpack_condition(in));
        entry.policy = unpack_string(in, false);
        entry.policy_is_claim = unpack_number(in);
        entry.client = unpack_string(in, false);
        unpack_strings(in, &entry.session);
        VEC_PUSH(*entries, entry);
    }
}

void admit_entries_free(struct admit_entries *entries)
{
    FOR_EACH (entry, *entries) {
        key_source_clear(&entry->keys);
        free(entry->audience);
        FOR_EACH (condition, entry->match) {
            free(condition->claim);
            wildcards_free(&condition->patterns);
        }
        free(entry->match.items);
        free(entry->policy);
        free(entry->client);
        strings_free(&entry->session);
    }
    free(entries->items);
    *entries = (struct admit_entries){0};
}
