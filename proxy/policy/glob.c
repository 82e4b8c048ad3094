#include "policy/glob.h"

#include "base/ascii.h"
#include "base/escape.h"
#include "base/mem.h"
#include "policy/path.h"
#include "policy/session_reference.h"

enum {
    STAR = 1,       /* any bytes but a slash */
    DOUBLE_STAR,    /* any bytes */
    OPTIONAL_SLASH, /* a slash; or nothing, in place of it and the DOUBLE_STAR that follows */
};

static bool has_invisible(struct slice text)
{
    AUTO_BUF struct buf shown = {0};

    escape_printable(&shown, text);
    return buf_len(&shown) != text.len || slice_contains(text, S("\xc2\xa0"));
}

/* Refuse mistakes that would leave a pattern valid, but a `deny` rule silently without effect. */
static bool check_pattern(struct slice pattern, struct error *error)
{
    if (has_invisible(pattern))
        return error_set(error,
                         "the path holds an invisible character; remove or percent-encode it");
    if (slice_ends(pattern, S(",")) || slice_contains(pattern, S(",/")))
        return error_set(error,
                         "a rule has one path, and no comma after it; for a comma, write %%2C");
    if (slice_contains(pattern, S("?")))
        return error_set(error, "rules do not see the query, so drop the '?' and what follows");
    if (slice_contains(pattern, S("***")))
        return error_set(error, "'***' means nothing; write '*' or '**'");
    return true;
}

/* Take one element of a pattern, and return its code. */
static char take_element(struct slice *rest)
{
    int escaped = path_escape_value(*rest);

    if (escaped >= 0) {
        slice_take(rest, 3);
        return (char)escaped;
    }
    if (slice_equal(*rest, S("/**")) || slice_starts(*rest, S("/**/"))) {
        slice_take(rest, 1);
        return OPTIONAL_SLASH;
    }
    if (slice_skip(rest, S("**")))
        return DOUBLE_STAR;
    if (slice_skip(rest, S("*")))
        return STAR;
    return slice_take(rest, 1).ptr[0];
}

static size_t count_references(struct slice text)
{
    size_t count = 0;

    for (struct slice before, key; session_take_reference(&text, &before, &key);)
        count++;
    return count;
}

bool glob_compile(struct slice pattern, struct glob *glob, struct error *error)
{
    struct path path;

    if (!check_pattern(pattern, error))
        return false;

    /* A pattern must be a valid request path. So it has no control byte that could be taken for a
     * wildcard's code. */
    const char *fault = path_parse(pattern, &path);

    if (fault)
        return error_set(error, "%s", fault);

    size_t references = count_references(pattern);

    if (references && references != count_references(path_reading_slice(&path.plain)))
        return error_set(error, "a path with {session:KEY} cannot also spell that with escapes");
    *glob = (struct glob){.code = mem_alloc(pattern.len), .has_references = references > 0};
    while (pattern.len)
        glob->code[glob->len++] = take_element(&pattern);
    return true;
}

struct glob glob_of_text(struct slice pattern, bool is_loose)
{
    struct glob glob = {.code = mem_alloc(pattern.len + 1), .is_lower_case = is_loose};

    while (pattern.len) {
        char c = slice_take(&pattern, 1).ptr[0];

        if (c == '*')
            c = slice_skip(&pattern, S("*")) || is_loose ? DOUBLE_STAR : STAR;
        glob.code[glob.len++] = (char)(is_loose ? ascii_lower(c) : c);
    }
    return glob;
}

struct glob glob_fold(const struct glob *glob)
{
    struct glob folded = {.code = mem_alloc(glob->len),
                          .has_references = glob->has_references,
                          .is_lower_case = true};

    for (size_t i = 0; i < glob->len; i++) {
        bool last = i + 1 == glob->len;
        bool is_redundant =
            last ? folded.len > 0 : glob->code[i + 1] == '/' || glob->code[i + 1] == OPTIONAL_SLASH;

        if (glob->code[i] != '/' || !is_redundant)
            folded.code[folded.len++] = ascii_lower(glob->code[i]);
    }
    return folded;
}

void glob_free(struct glob *glob)
{
    free(glob->code);
    *glob = (struct glob){0};
}

struct slice glob_literal_prefix(const struct glob *glob)
{
    size_t whole = 0;

    for (size_t i = 0; i < glob->len; i++) {
        char element = glob->code[i];

        if (element == '/' || element == OPTIONAL_SLASH)
            whole = i;
        if (element == STAR || element == DOUBLE_STAR || (element == '{' && glob->has_references))
            return (struct slice){glob->code, whole};
    }
    return (struct slice){glob->code, glob->len};
}

/* Every position in a pattern that the path so far can lead to. Outside first..last none is live,
 * and `live` is not even initialised. */
struct positions {
    size_t first, last;
    bool live[HTTP_TARGET_MAX + 1];
};

static void reach(struct positions *positions, size_t at)
{
    while (positions->last < at)
        positions->live[++positions->last] = false;
    positions->live[at] = true;
}

/* Let each wildcard match nothing more. */
static void skip_wildcards(struct positions *positions, struct slice code)
{
    for (size_t at = positions->first; at <= positions->last && at < code.len; at++) {
        if (!positions->live[at])
            continue;
        if (code.ptr[at] == STAR || code.ptr[at] == DOUBLE_STAR)
            reach(positions, at + 1);
        if (code.ptr[at] == OPTIONAL_SLASH)
            reach(positions, at + 2);
        /* Whatever an earlier position could still match, this one can too. */
        if (code.ptr[at] == DOUBLE_STAR)
            positions->first = at;
    }
}

static bool is_same(char code, char byte)
{
    return code == byte || (code == '/' && byte == PATH_INNER_SLASH) ||
           (code == OPTIONAL_SLASH && byte == '/');
}

/* Move every position over `byte`. False if none survives. */
static bool advance(struct positions *positions, struct slice code, char byte)
{
    for (size_t at = positions->last + 1; at-- > positions->first;) {
        if (!positions->live[at])
            continue;

        char element = (char)(at < code.len ? code.ptr[at] : 0);

        positions->live[at] = element == DOUBLE_STAR || (element == STAR && byte != '/');
        if (element && is_same(element, byte))
            reach(positions, at + 1);
    }
    while (positions->first < positions->last && !positions->live[positions->first])
        positions->first++;
    while (positions->first < positions->last && !positions->live[positions->last])
        positions->last--;
    return positions->live[positions->first];
}

bool glob_matches(const struct glob *glob, struct slice path)
{
    struct slice code = {glob->code, glob->len};
    struct positions positions;
    size_t same = 0;

    while (same < code.len && same < path.len && code.ptr[same] == path.ptr[same] &&
           !ascii_is_control(code.ptr[same]))
        same++;
    positions.first = positions.last = same;
    positions.live[same] = true;
    for (size_t i = same;; i++) {
        skip_wildcards(&positions, code);
        if (positions.first + 1 == code.len && code.ptr[positions.first] == DOUBLE_STAR)
            return true;
        if (i == path.len)
            return positions.last == code.len;
        if (!advance(&positions, code, path.ptr[i]))
            return false;
    }
}

/* False if there is no room. A value has no control byte, so no part of it becomes a wildcard. */
static bool add_code(struct glob *filled, struct slice code)
{
    if (code.len > HTTP_TARGET_MAX - filled->len)
        return false;
    for (size_t i = 0; i < code.len; i++)
        filled->code[filled->len++] =
            filled->is_lower_case ? ascii_lower(code.ptr[i]) : code.ptr[i];
    return true;
}

bool glob_matches_for(const struct glob *glob, struct slice path,
                      const struct session_values *session, bool denies)
{
    const struct slice anything = {(const char[]){DOUBLE_STAR}, 1};
    char room[HTTP_TARGET_MAX];
    struct glob filled = {.code = room, .is_lower_case = glob->is_lower_case};
    struct slice rest = {glob->code, glob->len}, before, key;

    if (!glob->has_references)
        return glob_matches(glob, path);
    while (session_take_reference(&rest, &before, &key)) {
        struct slice value = session_values_get(session, key);

        if ((!value.len && !denies) || !add_code(&filled, before) ||
            !add_code(&filled, value.len ? value : anything))
            return denies;
    }
    return add_code(&filled, rest) ? glob_matches(&filled, path) : denies;
}

static bool is_wildcard(char code)
{
    return code == STAR || code == DOUBLE_STAR;
}

/* Whether the wildcard `code` can match what `other` does. */
static bool absorbs(char code, char other)
{
    return other && (code == DOUBLE_STAR || (code == STAR && other != '/'));
}

/* Row i has whether some text can bring `a` to its byte i, and `b` to each of its own. */
bool globs_overlap(const struct glob *a, const struct glob *b)
{
    AUTO_FREE bool *row = mem_alloc(b->len + 2), *next = mem_alloc(b->len + 2);

    next[0] = true;
    for (size_t i = 0; i <= a->len; i++) {
        memcpy(row, next, b->len + 2);
        memset(next, false, b->len + 2);
        for (size_t j = 0; j <= b->len; j++) {
            char x = (char)(i < a->len ? a->code[i] : 0), y = (char)(j < b->len ? b->code[j] : 0);

            next[j] |= row[j] && (is_wildcard(x) || absorbs(y, x));
            row[j + 1] |= row[j] && (is_wildcard(y) || absorbs(x, y));
            next[j + 1] |= row[j] && x == y;
        }
    }
    return row[b->len];
}

void glob_add_literal(struct buf *out, struct slice path)
{
    for (size_t i = 0; i < path.len; i++) {
        char c = path.ptr[i];

        if (ascii_is_alnum(c) || slice_contains(S("/-._~:@+=;"), (struct slice){&c, 1}))
            buf_add_byte(out, c);
        else
            buf_format(out, "%%%02X", (unsigned char)c);
    }
}
