#include "creds/bound_secrets.h"

#include <sys/param.h>

#include "base/ascii.h"
#include "creds/binding.h"
#include "creds/secret_forms.h"
#include "creds/token_location.h"

/* Building. */

static struct search_terms *class_of(struct bound_secrets *secrets, struct slice secret)
{
    if (secret.len < LEAK_SECRET_MIN)
        return secret.len < SCAN_SECRET_MIN ? &secrets->words : &secrets->shorter;
    secrets->has_json_syntax |= slice_contains(secret, S("\"")) || slice_contains(secret, S("\\"));
    return &secrets->guarded;
}

/* With no `search_terms`, each secret goes with those of its length. */
static void add_lease(struct bound_secrets *secrets, struct search_terms *search_terms,
                      const struct lease *lease, const char *credential)
{
    const struct secret *parts[] = {lease->secret, lease->session_token};

    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        CLEANUP(secret_text_wipe) struct secret_text text = {0};

        if (!parts[i])
            continue;
        secret_text_add_secret(&text, parts[i]);
        secret_forms_add(search_terms ? search_terms : class_of(secrets, buf_slice(&text.buf)),
                         buf_slice(&text.buf), credential);
    }
}

/* Whether the secret is this keyring's own: a tenant's has those that are not a session's. */
static bool owns(const struct keyring *keyring, const struct binding *binding)
{
    return binding->is_per_session == (keyring->of_tenant != NULL);
}

static struct bound_secrets *build(const struct keyring *keyring)
{
    struct bound_secrets *secrets = NEW(struct bound_secrets);

    secrets->users = 1;
    secrets->binding_count = keyring->bindings.count;
    secrets->of_service = mem_alloc((secrets->binding_count + 1) * sizeof(void *));
    FOR_EACH (binding, keyring->bindings)
        if (binding == &keyring->bindings.items[binding->leader] && owns(keyring, binding))
            add_lease(secrets, NULL, binding_lease(keyring, binding), binding->credential->name);
    secrets->guarded.is_brief = secrets->shorter.is_brief = keyring->of_tenant != NULL;
    search_terms_index(&secrets->guarded);
    search_terms_index(&secrets->shorter);
    return secrets;
}

static void include(struct search_terms *own, const struct search_terms *other)
{
    if (other->count)
        VEC_PUSH(own->included, other);
    own->longest = MAX(own->longest, other->longest);
}

static void include_tenants(struct bound_secrets *secrets, struct bound_secrets *of_tenant)
{
    secrets->of_tenant = bound_secrets_retain(of_tenant);
    secrets->has_json_syntax |= of_tenant->has_json_syntax;
    include(&secrets->guarded, &of_tenant->guarded);
    include(&secrets->shorter, &of_tenant->shorter);
    FOR_EACH (word, of_tenant->words) {
        struct secret_text copy = {0};

        secret_text_add(&copy, buf_slice(&word->text.buf));
        search_terms_add(&secrets->words, &copy, word->credential);
    }
}

struct bound_secrets *bound_secrets_of(struct keyring *keyring)
{
    struct keyring *of_tenant = keyring->of_tenant ? keyring->of_tenant : keyring;

    if (!of_tenant->secrets)
        of_tenant->secrets = build(of_tenant);
    if (keyring != of_tenant &&
        (!keyring->secrets || keyring->secrets->of_tenant != of_tenant->secrets)) {
        bound_secrets_forget(keyring);
        keyring->secrets = build(keyring);
        include_tenants(keyring->secrets, of_tenant->secrets);
    }
    return keyring->secrets;
}

struct bound_secrets *bound_secrets_retain(struct bound_secrets *secrets)
{
    secrets->users++;
    return secrets;
}

/* NOLINTNEXTLINE(misc-no-recursion): a tenant's include no others */
void bound_secrets_release(struct bound_secrets *secrets)
{
    if (!secrets || --secrets->users)
        return;
    for (size_t i = 0; i < secrets->binding_count; i++) {
        if (secrets->of_service[i])
            search_terms_free(secrets->of_service[i]);
        free(secrets->of_service[i]);
    }
    free(secrets->of_service);
    search_terms_free(&secrets->guarded);
    search_terms_free(&secrets->shorter);
    search_terms_free(&secrets->words);
    bound_secrets_release(secrets->of_tenant);
    free(secrets);
}

void bound_secrets_forget(struct keyring *keyring)
{
    bound_secrets_release(STEAL(keyring->secrets));
}

static const struct search_terms *terms_of_service(struct keyring *keyring,
                                                   struct binding_span span)
{
    struct bound_secrets *secrets = bound_secrets_of(keyring);
    struct search_terms **terms = &secrets->of_service[span.items - keyring->bindings.items];

    /* Most sessions have one long secret, whose terms are ready. */
    if (keyring->of_tenant && keyring->slot_count == 1 && !secrets->shorter.count &&
        !secrets->words.count)
        FOR_EACH (binding, span)
            if (owns(keyring, binding) && !binding->credential->unscrubbed)
                return &secrets->guarded;
    if (!*terms) {
        *terms = NEW(struct search_terms);
        (*terms)->is_brief = secrets->guarded.is_brief;
        FOR_EACH (binding, span)
            if (owns(keyring, binding) && !binding->credential->unscrubbed)
                add_lease(secrets, *terms, binding_lease(keyring, binding),
                          binding->credential->name);
        search_terms_index(*terms);
    }
    return *terms;
}

/* Other hosts' secrets are left out. What a reply holds back tells whether a guess at a secret
 * begins rightly, and only a server that has the secret anyway may be in a position to ask. */
void bound_secrets_lend_for_reply(struct keyring *keyring, const struct service_set *listing,
                                  struct search_terms *search_terms)
{
    for (size_t i = 0; i < listing->count; i++) {
        const struct service *service = listing->items[i];

        if (!service->credentials.count)
            continue;

        struct binding_span span = keyring_span(keyring, service, service);

        if (span.count)
            search_terms_include(search_terms, terms_of_service(keyring, span));
        if (span.count && keyring->of_tenant)
            search_terms_include(search_terms, terms_of_service(keyring->of_tenant, span));
    }
}

/* Searching. */

/* Nothing is appended if there is no escape at all. */
static void add_decoded(struct secret_text *out, struct slice text)
{
    if (slice_find(text, '%') == text.len)
        return;
    secret_text_reserve(out, text.len);
    while (text.len)
        buf_add_byte(&out->buf, token_location_take_decoded(&text));
}

static const struct search_term *find_in_url(const struct search_terms *terms, struct slice text)
{
    CLEANUP(secret_text_wipe) struct secret_text decoded = {0};

    if (search_terms_are_empty(terms))
        return NULL;

    const struct search_term *found = search_terms_find_nocase(terms, text);

    add_decoded(&decoded, text);
    return found ? found : search_terms_find_nocase(terms, buf_slice(&decoded.buf));
}

const struct search_term *bound_secrets_find_in_head(const struct bound_secrets *secrets,
                                                     const struct http_head *head,
                                                     const char **where)
{
    const struct search_terms *terms = &secrets->guarded;
    const struct search_term *found;

    if (search_terms_are_empty(terms))
        return NULL;
    if ((found = search_terms_find_nocase(terms, head->method))) {
        *where = "its method";
    } else if ((found = search_terms_find_nocase(terms, head->authority))) {
        *where = "its host name";
    } else if ((found = find_in_url(terms, head->target))) {
        *where = find_in_url(terms, http_target_path(head->target)) ? "its path" : "its query";
    } else {
        *where = "a header";
        FOR_EACH (field, head->fields)
            if ((found = search_terms_find_nocase(terms, field->name)) ||
                (found = search_terms_find_nocase(terms, field->value)))
                break;
    }
    return found;
}

static bool starts_with_word(struct slice text, struct slice word)
{
    return word.len <= text.len && (word.len == text.len || !ascii_is_alnum(text.ptr[word.len])) &&
           slice_starts_nocase(text, word);
}

/* Take `rest` up to the end of the first very short secret that stands in it as a whole word, and
 * return that word; or nothing. */
static struct slice take_word(const struct bound_secrets *secrets, struct slice *rest)
{
    for (bool may_start = true; secrets->words.count && rest->len;) {
        FOR_EACH (term, secrets->words)
            if (may_start && starts_with_word(*rest, buf_slice(&term->text.buf)))
                return slice_take(rest, buf_len(&term->text.buf));
        may_start = !ascii_is_alnum(slice_take(rest, 1).ptr[0]);
    }
    return S("");
}

static bool occur_plainly(const struct bound_secrets *secrets, struct slice text)
{
    return search_terms_find_nocase(&secrets->guarded, text) ||
           search_terms_find_nocase(&secrets->shorter, text) || take_word(secrets, &text).len;
}

bool bound_secrets_occur_in(const struct bound_secrets *secrets, struct slice text)
{
    CLEANUP(secret_text_wipe) struct secret_text decoded = {0};

    if (!secrets->binding_count)
        return false;
    add_decoded(&decoded, text);
    return occur_plainly(secrets, text) ||
           (buf_len(&decoded.buf) && occur_plainly(secrets, buf_slice(&decoded.buf)));
}

void bound_secrets_blank(const struct bound_secrets *secrets, char *text, size_t len)
{
    search_terms_blank_nocase(&secrets->guarded, text, len);
    search_terms_blank_nocase(&secrets->shorter, text, len);
    for (struct slice rest = {text, len}, word; (word = take_word(secrets, &rest)).len;)
        memset(text + (word.ptr - text), '*', word.len);
}

/* Secrets can start alike, so matches are sought in a copy that has no stars yet. */
static void blank_starts(struct slice secret, struct slice copy, char *text)
{
    for (size_t at = 0; at < copy.len; at++) {
        size_t same = 0;

        while (at + same < copy.len && same < secret.len && copy.ptr[at + same] == secret.ptr[same])
            same++;
        if (same >= SCAN_SECRET_MIN)
            memset(text + at, '*', same);
    }
}

/* If the start of a secret that is not in `source` were blanked, the sender could guess it one byte
 * at a time. */
void bound_secrets_blank_excerpts(const struct bound_secrets *secrets, struct slice source,
                                  char *text, size_t len)
{
    const struct bound_secrets *other = secrets->of_tenant;
    const struct search_terms *classes[] = {&secrets->guarded, &secrets->shorter,
                                            other ? &other->guarded : NULL,
                                            other ? &other->shorter : NULL};
    AUTO_BUF struct buf copy = {0};

    buf_add(&copy, (struct slice){text, len});
    bound_secrets_blank(secrets, text, len);
    for (size_t i = 0; i < COUNT_OF(classes) && classes[i]; i++) {
        if (!search_terms_find(classes[i], source))
            continue;
        FOR_EACH (term, *classes[i])
            if (slice_contains(source, buf_slice(&term->text.buf)))
                blank_starts(buf_slice(&term->text.buf), buf_slice(&copy), text);
    }
}
