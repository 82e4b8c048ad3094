#include "creds/term_index.h"

#include <sys/param.h>

#include "base/ascii.h"
#include "base/mem.h"
#include "base/word.h"

enum {
    GRAM_SIZE = 8,
    WINDOW_MIN = 16, /* unless a term is shorter */
    WINDOW_MAX = 32,
    PREFIX_SIZE = 8, /* what the window leaves out of a term, where it can */
    HASHES_PER_BUCKET = 512,
    HASH_BITS = 22, /* at most */
    BRIEF_HASH_BITS = 12,
    BATCH_SIZE = 4,
};

struct gram {
    uint32_t term, offset;
    uint32_t next; /* one more than the position of the next in its bucket, or 0 */
};

struct term_index {
    uint64_t key;
    unsigned shift; /* leaves as many bits as a hash has */
    size_t stride;
    bool *filter; /* whether any gram has each hash, which rules out nearly every place */
    uint32_t *buckets;
    struct gram *grams;
    struct slice terms[];
};

/* The two cases of a letter differ only in this bit. */
static uint64_t gram_at(const char *bytes)
{
    return word_at(bytes) | WORD_OF(0x20);
}

static size_t hash_at(const struct term_index *index, const char *bytes)
{
    return (size_t)(gram_at(bytes) * index->key >> index->shift);
}

static void add_gram(struct term_index *index, size_t position, size_t term, size_t offset)
{
    size_t hash = hash_at(index, index->terms[term].ptr + offset);
    uint32_t *bucket = &index->buckets[hash / HASHES_PER_BUCKET];

    index->filter[hash] = true;
    index->grams[position] = (struct gram){(uint32_t)term, (uint32_t)offset, *bucket};
    *bucket = (uint32_t)position + 1;
}

static size_t window_of(size_t length)
{
    return length >= WINDOW_MIN + PREFIX_SIZE ? length - PREFIX_SIZE : MIN(length, WINDOW_MIN);
}

struct term_index *term_index_new(const struct slice *terms, size_t count, bool is_brief)
{
    size_t window = WINDOW_MAX;

    for (size_t i = 0; i < count; i++)
        window = MIN(window, window_of(terms[i].len));
    if (count == 0 || window < GRAM_SIZE)
        return NULL;

    struct term_index *index = mem_alloc(sizeof(*index) + count * sizeof(*terms));
    size_t stride = window - GRAM_SIZE + 1, hashes = HASHES_PER_BUCKET;

    while (hashes / HASHES_PER_BUCKET < count * stride / 2 &&
           hashes < 1U << (is_brief ? BRIEF_HASH_BITS : HASH_BITS))
        hashes *= 2;
    index->key = slice_hash(S("term index")) | 1;
    index->shift = 64 - (unsigned)__builtin_ctzl(hashes);
    index->stride = stride;
    index->filter = mem_alloc(hashes);
    index->buckets = mem_alloc(hashes / HASHES_PER_BUCKET * sizeof(*index->buckets));
    index->grams = mem_resize(NULL, count * stride, sizeof(*index->grams));
    memcpy(index->terms, terms, count * sizeof(*terms));
    for (size_t i = 0; i < count * stride; i++)
        add_gram(index, i, i / stride, terms[i / stride].len - window + i % stride);
    return index;
}

void term_index_free(struct term_index *index)
{
    if (!index)
        return;
    free(index->filter);
    free(index->buckets);
    free(index->grams);
    free(index);
}

/* It takes the same time wherever the two differ. */
static bool is_same(struct slice term, const char *text, enum letter_case letter_case)
{
    int difference = 0;

    for (size_t i = 0; i < term.len; i++)
        difference |= letter_case == CASE_ANY ? ascii_lower(term.ptr[i]) ^ ascii_lower(text[i])
                                              : term.ptr[i] ^ text[i];
    return difference == 0;
}

/* Find the longest term that has one of its grams at `at`. */
static bool confirm(const struct term_index *index, struct slice text, size_t at,
                    enum letter_case letter_case, struct term_match *match)
{
    size_t longest = 0;

    for (uint32_t next = index->buckets[hash_at(index, text.ptr + at) / HASHES_PER_BUCKET]; next;
         next = index->grams[next - 1].next) {
        const struct gram *gram = &index->grams[next - 1];
        struct slice term = index->terms[gram->term];

        if (gram_at(term.ptr + gram->offset) == gram_at(text.ptr + at) && gram->offset <= at &&
            term.len > longest && term.len <= text.len - (at - gram->offset) &&
            is_same(term, text.ptr + at - gram->offset, letter_case)) {
            longest = term.len;
            *match = (struct term_match){gram->term, at - gram->offset, at + index->stride};
        }
    }
    return longest > 0;
}

/* The first place, from `at` in strides, that the filter does not rule out; or one past `last`.
 * Nearly all the time is spent here, and one branch for each batch of places halves it. */
static size_t skip(const struct term_index *index, const char *text, size_t at, size_t last)
{
    size_t stride = index->stride;

    for (; at + BATCH_SIZE * stride <= last; at += BATCH_SIZE * stride) {
        bool is_possible = false;

#pragma GCC unroll 4
        for (size_t i = 0; i < BATCH_SIZE; i++)
            is_possible |= index->filter[hash_at(index, text + at + i * stride)];
        if (is_possible)
            break;
    }
    while (at <= last && !index->filter[hash_at(index, text + at)])
        at += stride;
    return at;
}

bool term_index_next(const struct term_index *index, struct slice text,
                     enum letter_case letter_case, struct term_match *match)
{
    if (text.len < GRAM_SIZE)
        return false;

    size_t last = text.len - GRAM_SIZE;

    for (size_t at = match->next; (at = skip(index, text.ptr, at, last)) <= last;
         at += index->stride)
        if (confirm(index, text, at, letter_case, match))
            return true;
    return false;
}
