/* Finding secrets in text, and blanking them out of a stream. Pure.
 *
 * A secret is overwritten with as many '*', so lengths hold. Where a piece of a stream ends in what
 * may be the beginning of one, that end is held back until the next piece settles it; but not if it
 * is very short, since a binary stream would then stall by chance, waiting for a reply to the
 * message that was held. So those few first bytes of a secret that is split there do get through.
 */
#pragma once

#include "creds/secret.h"
#include "creds/term_index.h"

/* Secrets, in each spelling that is to be found. Zeroed, it is empty. */
struct search_terms {
    struct search_term {
        struct secret_text text;
        const char *credential; /* the credential's name; borrowed */
    } * items;
    size_t count;

    size_t longest;                            /* the length of the longest of `items` */
    size_t shortest;                           /* of `items`, once indexed; until then 0 */
    bool is_brief;                             /* for its index (term_index.h) */
    struct term_index *index;                  /* or NULL, and each is searched for in turn */
    VEC(const struct search_terms *) included; /* borrowed, and searched after `items` */
};

static inline bool search_terms_are_empty(const struct search_terms *search_terms)
{
    return !search_terms->count && !search_terms->included.count;
}

/* Takes the content of `text`. */
void search_terms_add(struct search_terms *search_terms, struct secret_text *text,
                      const char *credential);
void search_terms_add_secret(struct search_terms *search_terms, const struct secret *secret,
                             const char *credential);

/* Move all of `more` over, without looking for repeats. */
void search_terms_take(struct search_terms *search_terms, struct search_terms *more);

/* Have all the terms found in one pass, if they are long enough. None may be added afterwards. */
void search_terms_index(struct search_terms *search_terms);

/* Search for the terms of `other` too, but not for what that includes. Own terms that it repeats
 * are dropped, so there must be no index. */
void search_terms_include(struct search_terms *search_terms, const struct search_terms *other);
void search_terms_free(struct search_terms *search_terms);

/* The first that is in `text`, or NULL. */
const struct search_term *search_terms_find(const struct search_terms *search_terms,
                                            struct slice text);

/* The same in any letter case, for a field's name: servers change that, and so does HTTP/2. */
const struct search_term *search_terms_find_nocase(const struct search_terms *search_terms,
                                                   struct slice text);

/* Overwrite them all, and return the first; or NULL. */
const struct search_term *search_terms_blank(const struct search_terms *search_terms, char *text,
                                             size_t len);
void search_terms_blank_nocase(const struct search_terms *search_terms, char *text, size_t len);

/* One stream. Set `search_terms` and perhaps `holds_any_end`, and zero the rest. */
struct scrubber {
    const struct search_terms *search_terms;
    bool holds_any_end; /* hold back all that is within a term's length of the end, if it is text */
    const struct search_term *hit; /* the last term found; the caller clears it */

    struct secret_text work; /* ends in the `tail` bytes that may begin a secret */
    size_t tail, held; /* `held` is how many of those `tail` bytes have not been let through */
};

/* What may be let through now. It borrows from `piece`, or from the scrubber until its next call.
 */
MUST_USE struct slice scrubber_feed(struct scrubber *scrubber, struct slice piece);

/* This spares a long piece from being copied. Call it before feeding `next`: if no term spans the
 * two, it returns what was held. Only for a scrubber that holds any end. */
MUST_USE struct slice scrubber_settle(struct scrubber *scrubber, struct slice next);

/* What was held. The stream goes on, and the rest of a secret that began in it is still found. */
MUST_USE struct slice scrubber_release(struct scrubber *scrubber);

/* At the end of a message: what was held. The scrubber can then take another. */
MUST_USE struct slice scrubber_flush(struct scrubber *scrubber);

void scrubber_free(struct scrubber *scrubber);
