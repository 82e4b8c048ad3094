#include "auth/admit_claims.h"

#include "json/reader.h"

/* Returns in how many ways `name` leads to a value. */
/* NOLINTNEXTLINE(misc-no-recursion): checked JSON nests no deeper than CONTENT_DEPTH_MAX. */
static size_t count_readings(struct slice object, struct slice name, struct slice *found)
{
    AUTO_BUF struct buf room = {0};
    size_t count = 0;

    if (!json_is(object, '{'))
        return 0;
    for (struct slice members = json_inside(object), key; json_peek(&members);) {
        struct slice rest = name;
        bool leads = json_decode(json_take(&members), &room, &key) && slice_skip(&rest, key);
        struct slice value = json_take(&members);

        if (leads && !rest.len) {
            *found = value;
            count++;
        } else if (leads && slice_skip(&rest, S("/"))) {
            count += count_readings(value, rest, found);
        }
    }
    return count;
}

static struct slice find_claim(struct slice claims, struct slice name)
{
    struct slice value = {0};

    return count_readings(claims, name, &value) == 1 ? value : S("");
}

/* Empty for null, a list or an object. It may borrow from `room`. */
static struct slice text_of(struct slice value, struct buf *room)
{
    struct slice text;

    if (json_is(value, '"'))
        return json_decode(value, room, &text) ? text : S("");
    return json_is(value, '{') || json_is(value, '[') || json_is(value, 'n') ? S("") : value;
}

/* A cursor for json_take(), on which one value is a list of one. */
static struct slice items_of(struct slice value)
{
    return json_is(value, '[') ? json_inside(value) : value;
}

bool admit_claims_have_audience(const struct admit_entry *entry, struct slice claims)
{
    AUTO_BUF struct buf room = {0};

    for (struct slice rest = items_of(jws_member(claims, S("aud"))), text; json_peek(&rest);)
        if (json_decode(json_take(&rest), &room, &text) &&
            slice_equal(text, slice_of(entry->audience)))
            return true;
    return false;
}

static bool meets(const struct admit_condition *condition, struct slice claims)
{
    AUTO_BUF struct buf room = {0};

    for (struct slice rest = items_of(find_claim(claims, slice_of(condition->claim)));
         json_peek(&rest);) {
        struct slice text = text_of(json_take(&rest), &room);

        if (text.len && wildcards_allow(&condition->patterns, text))
            return true;
    }
    return false;
}

bool admit_claims_match(const struct admit_entry *entry, struct slice claims)
{
    FOR_EACH (condition, entry->match)
        if (!meets(condition, claims))
            return false;
    return true;
}

static bool read_session(const struct admit_entry *entry, struct slice claims,
                         struct session_values *session)
{
    AUTO_BUF struct buf room = {0};
    struct error unused;

    FOR_EACH (pair, entry->session) {
        struct slice key, claim = slice_of(*pair);

        slice_split(&claim, '=', &key);
        if (!session_values_add(session, key, text_of(find_claim(claims, claim), &room), &unused))
            return false;
    }
    return true;
}

const char *admit_claims_read(const struct admit_entry *entry, const struct jws *jws,
                              struct token *token)
{
    AUTO_BUF struct buf room = {0};
    AUTO_FREE char *naming = mem_format("%s\n%s", entry->keys.issuer, entry->client);
    struct slice policy = slice_of(entry->policy);

    *token = (struct token){.expiry = jws->expiry, .issued = jws->issued};
    memcpy(token->id, jws->id, sizeof(token->id));
    jws_derive_id(token->issuer, slice_of(naming));
    if (entry->policy_is_claim)
        policy = text_of(find_claim(jws->claims, policy), &room);
    if (!token_is_name(policy))
        return "the claim that should name its policy is not a policy's name";
    memcpy(token->policy, policy.ptr, policy.len);
    if (!token_name_client(token, text_of(find_claim(jws->claims, slice_of(entry->client)), &room)))
        return "the claim that should name its client is absent, or longer than " TEXT_OF(
            CLIENT_NAME_MAX) " bytes";
    if (!read_session(entry, jws->claims, &token->session))
        return "a claim for its session is absent or is not printable ASCII, or together they "
               "take more than " TEXT_OF(SESSION_VALUES_MAX) " bytes";
    return NULL;
}
