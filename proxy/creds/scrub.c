#include "creds/scrub.h"

#include <sys/param.h>

#include "base/ascii.h"
#include "base/bounds.h"
#include "base/mem.h"

static struct slice text_of(const struct search_term *search_term)
{
    return buf_slice(&search_term->text.buf);
}

void search_terms_add(struct search_terms *search_terms, struct secret_text *text,
                      const char *credential)
{
    bool is_new = buf_len(&text->buf) > 0;

    FOR_EACH (search_term, *search_terms)
        is_new &= !slice_equal(text_of(search_term), buf_slice(&text->buf));
    search_terms->longest = MAX(search_terms->longest, buf_len(&text->buf));
    if (is_new)
        VEC_PUSH(*search_terms, (struct search_term){*text, credential});
    else
        secret_text_wipe(text);
    *text = (struct secret_text){0};
}

void search_terms_add_secret(struct search_terms *search_terms, const struct secret *secret,
                             const char *credential)
{
    struct secret_text text = {0};

    secret_text_add_secret(&text, secret);
    search_terms_add(search_terms, &text, credential);
}

void search_terms_take(struct search_terms *search_terms, struct search_terms *more)
{
    FOR_EACH (search_term, *more)
        VEC_PUSH(*search_terms, *search_term);
    search_terms->longest = MAX(search_terms->longest, more->longest);
    more->count = 0;
    search_terms_free(more);
}

void search_terms_index(struct search_terms *search_terms)
{
    VEC(struct slice) texts = {0};

    search_terms->shortest = SIZE_MAX;
    FOR_EACH (search_term, *search_terms) {
        VEC_PUSH(texts, text_of(search_term));
        search_terms->shortest = MIN(search_terms->shortest, text_of(search_term).len);
    }
    search_terms->index = term_index_new(texts.items, texts.count, search_terms->is_brief);
    free(texts.items);
}

static bool has_term(const struct search_terms *search_terms, struct slice text)
{
    FOR_EACH (search_term, *search_terms)
        if (slice_equal(text_of(search_term), text))
            return true;
    return false;
}

void search_terms_include(struct search_terms *search_terms, const struct search_terms *other)
{
    size_t kept = 0;

    FOR_EACH (search_term, *search_terms) {
        if (has_term(other, text_of(search_term)))
            secret_text_wipe(&search_term->text);
        else
            search_terms->items[kept++] = *search_term;
    }
    search_terms->count = kept;
    if (other->count)
        VEC_PUSH(search_terms->included, other);
}

void search_terms_free(struct search_terms *search_terms)
{
    FOR_EACH (search_term, *search_terms)
        secret_text_wipe(&search_term->text);
    free(search_terms->items);
    free(search_terms->included.items);
    term_index_free(search_terms->index);
    *search_terms = (struct search_terms){0};
}

/* One search through a text. */
struct search {
    struct slice text;
    enum letter_case letter_case;
    char *writable; /* the same text, if every match is to be blanked; or NULL, to stop at one */
    const struct search_term *first;
};

static bool is_over(const struct search *search)
{
    return search->first && !search->writable;
}

static void note_match(struct search *search, const struct search_term *search_term, size_t start)
{
    if (!search->first)
        search->first = search_term;
    if (search->writable)
        memset(search->writable + start, '*', text_of(search_term).len);
}

/* Where `term` next starts, at or after `from`; or the length of the text. */
static size_t find_from(const struct search *search, struct slice term, size_t from)
{
    struct slice rest = search->text;

    slice_take(&rest, from);
    if (search->letter_case == CASE_EXACT && rest.len >= term.len) {
        const char *found = memmem(rest.ptr, rest.len, term.ptr, term.len);

        return found ? (size_t)(found - search->text.ptr) : search->text.len;
    }
    for (; rest.len >= term.len; slice_take(&rest, 1))
        if (slice_starts_nocase(rest, term))
            return search->text.len - rest.len;
    return search->text.len;
}

static void search_own(const struct search_terms *search_terms, struct search *search)
{
    if (search_terms->index) {
        struct term_match match = {0};

        while (!is_over(search) &&
               term_index_next(search_terms->index, search->text, search->letter_case, &match))
            note_match(search, &search_terms->items[match.term], match.start);
        return;
    }
    FOR_EACH (search_term, *search_terms) {
        struct slice term = text_of(search_term);

        for (size_t at = 0;
             !is_over(search) && (at = find_from(search, term, at)) < search->text.len;
             at += term.len)
            note_match(search, search_term, at);
    }
}

/* Most parts of a head are shorter than any secret, and this is all that they cost. */
static inline const struct search_term *search_all(const struct search_terms *search_terms,
                                                   struct search search)
{
    if (search_terms->count && search.text.len >= search_terms->shortest)
        search_own(search_terms, &search);
    FOR_EACH (other, search_terms->included)
        if (search.text.len >= (*other)->shortest)
            search_own(*other, &search);
    return search.first;
}

const struct search_term *search_terms_find(const struct search_terms *search_terms,
                                            struct slice text)
{
    return search_all(search_terms, (struct search){text, CASE_EXACT, NULL, NULL});
}

const struct search_term *search_terms_find_nocase(const struct search_terms *search_terms,
                                                   struct slice text)
{
    return search_all(search_terms, (struct search){text, CASE_ANY, NULL, NULL});
}

const struct search_term *search_terms_blank(const struct search_terms *search_terms, char *text,
                                             size_t len)
{
    return search_all(search_terms, (struct search){{text, len}, CASE_EXACT, text, NULL});
}

void search_terms_blank_nocase(const struct search_terms *search_terms, char *text, size_t len)
{
    search_all(search_terms, (struct search){{text, len}, CASE_ANY, text, NULL});
}

/* The length of the longest part of `end`, up to its last byte, that `secret` begins with. */
static size_t overlap(struct slice end, struct slice secret)
{
    if (end.len >= secret.len)
        slice_take(&end, end.len - secret.len + 1);
    for (; end.len; slice_take(&end, 1)) {
        slice_take(&end, slice_find(end, secret.ptr[0]));
        if (slice_starts(secret, end))
            break;
    }
    return end.len;
}

static void measure_overlaps(struct scrubber *scrubber, const struct search_terms *search_terms,
                             struct slice text)
{
    FOR_EACH (search_term, *search_terms) {
        size_t len = overlap(text, text_of(search_term));

        if (len > scrubber->tail)
            scrubber->tail = len;
        if (len > scrubber->held && (len > SCRUB_UNHELD_MAX || len > text_of(search_term).len / 4))
            scrubber->held = len;
    }
}

/* No secret has a control character. One that is UTF-8 has no 0xff either, which is how a flushed
 * deflate stream ends. So a line or a flushed block is not held at all. */
static void measure_any_end(struct scrubber *scrubber, struct slice text)
{
    const char *end = text.ptr + text.len;
    size_t reach = MIN(text.len + 1, scrubber->search_terms->longest);

    for (; scrubber->tail + 1 < reach && !ascii_is_control(end[-1]); end--) {
        if (scrubber->held == scrubber->tail && (uint8_t)end[-1] != 0xff)
            scrubber->held++;
        scrubber->tail++;
    }
}

static void measure_tail(struct scrubber *scrubber, struct slice text)
{
    scrubber->tail = scrubber->held = 0;
    if (scrubber->holds_any_end) {
        measure_any_end(scrubber, text);
        return;
    }
    measure_overlaps(scrubber, scrubber->search_terms, text);
    FOR_EACH (other, scrubber->search_terms->included)
        measure_overlaps(scrubber, *other, text);
}

/* Moving the tail to the front lets one allocation serve the whole stream. */
static void keep_only_tail(struct scrubber *scrubber)
{
    struct buf *work = &scrubber->work.buf;

    if (scrubber->tail)
        memmove(work->data, work->data + work->end - scrubber->tail, scrubber->tail);
    work->start = 0;
    work->end = scrubber->tail;
}

static struct slice last(struct slice text, size_t count)
{
    slice_take(&text, text.len - count);
    return text;
}

struct slice scrubber_feed(struct scrubber *scrubber, struct slice piece)
{
    struct buf *work = &scrubber->work.buf;
    size_t shown = scrubber->tail - scrubber->held;
    struct slice text = piece;

    keep_only_tail(scrubber);
    if (scrubber->tail || search_terms_find(scrubber->search_terms, piece)) {
        secret_text_add(&scrubber->work, piece);

        const struct search_term *hit =
            search_terms_blank(scrubber->search_terms, work->data + work->start, buf_len(work));

        scrubber->hit = hit ? hit : scrubber->hit;
        text = buf_slice(work);
        measure_tail(scrubber, text);
    } else {
        if (!scrubber->holds_any_end) /* which would need the room again at once */
            secret_text_wipe(&scrubber->work);
        measure_tail(scrubber, text);
        secret_text_add(&scrubber->work, last(text, scrubber->tail));
    }
    slice_take(&text, shown);
    if (scrubber->held > text.len)
        scrubber->held = text.len;
    return slice_take(&text, text.len - scrubber->held);
}

struct slice scrubber_settle(struct scrubber *scrubber, struct slice next)
{
    size_t longest = scrubber->search_terms->longest;

    if (!scrubber->tail || next.len < 2 * longest)
        return S("");
    keep_only_tail(scrubber);
    secret_text_add(&scrubber->work, slice_take(&next, longest));

    bool is_clean = !search_terms_find(scrubber->search_terms, buf_slice(&scrubber->work.buf));

    scrubber->work.buf.end = scrubber->tail;
    return is_clean ? scrubber_flush(scrubber) : S("");
}

struct slice scrubber_release(struct scrubber *scrubber)
{
    struct slice held = last(buf_slice(&scrubber->work.buf), scrubber->held);

    scrubber->held = 0;
    return held;
}

struct slice scrubber_flush(struct scrubber *scrubber)
{
    scrubber->tail = 0;
    return scrubber_release(scrubber);
}

void scrubber_free(struct scrubber *scrubber)
{
    secret_text_wipe(&scrubber->work);
}
