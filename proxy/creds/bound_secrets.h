/* All the secrets that a keyring holds at one moment, ready to be searched for. */
#pragma once

#include "creds/keyring.h"
#include "http/message.h"
#include "policy/decide.h"

struct bound_secrets {
    struct search_terms guarded; /* those of LEAK_SECRET_MIN bytes or more, which may not leave */
    bool has_json_syntax;        /* one of those has a quote or a backslash */
    bool has_warned;             /* the user has been told that one was blanked out */

    /* The others are only kept out of what is logged and shown. */
    struct search_terms shorter;
    struct search_terms words; /* so short that they count only as whole words */

    struct search_terms **of_service; /* by the index of its first binding; NULL until needed */
    size_t binding_count, users;

    /* A session's have only its own secrets for `items`, and include those of its tenant's. */
    struct bound_secrets *of_tenant; /* NULL if these are a tenant's */
};

/* They are worked out on first use, and last until a lease changes unless they are retained. */
struct bound_secrets *bound_secrets_of(struct keyring *keyring);
struct bound_secrets *bound_secrets_retain(struct bound_secrets *secrets);
void bound_secrets_release(struct bound_secrets *secrets);

/* Call this when a lease gets another secret. */
void bound_secrets_forget(struct keyring *keyring);

/* Have `search_terms` include the secrets of the services in `listing`, but for those that are not
 * scrubbed. They are borrowed from bound_secrets_of(). */
void bound_secrets_lend_for_reply(struct keyring *keyring, const struct service_set *listing,
                                  struct search_terms *search_terms);

/* The rest ignore the case of letters, since host names and field names lose theirs. */

/* The first guarded secret in a head, or NULL. `*where` is then a phrase such as "its path". */
const struct search_term *bound_secrets_find_in_head(const struct bound_secrets *secrets,
                                                     const struct http_head *head,
                                                     const char **where);

/* Whether `text` holds a secret of any length, even once its percent escapes are decoded. */
bool bound_secrets_occur_in(const struct bound_secrets *secrets, struct slice text);

/* Overwrite the secrets of any length in `text`. */
void bound_secrets_blank(const struct bound_secrets *secrets, char *text, size_t len);

/* The same for a text that quotes from `source`, and may have cut a secret of that short. */
void bound_secrets_blank_excerpts(const struct bound_secrets *secrets, struct slice source,
                                  char *text, size_t len);
