#include "json/reader.h"

#include <endian.h>
#include <limits.h>

#include "base/ascii.h"
#include "base/escape.h"
#include "base/mem.h"

static bool is_space(char c)
{
    return c == ' ' || c == '\n' || c == '\r' || c == '\t';
}

/* Strings. */

/* Take what follows a backslash. -1 if it is no escape. */
static int32_t take_escape(struct slice *rest)
{
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    int32_t unit = 0;

    if (!slice_skip(rest, S("u"))) {
        size_t at =
            rest->len ? slice_find(slice_of(letters), slice_take(rest, 1).ptr[0]) : SIZE_MAX;

        return at < strlen(letters) ? meanings[at] : -1;
    }
    for (int i = 0; i < 4; i++) {
        int digit = rest->len ? ascii_hex_value(slice_take(rest, 1).ptr[0]) : -1;

        if (digit < 0)
            return -1;
        unit = unit << 4 | digit;
    }
    return unit;
}

/* Decode what follows a backslash. False if it is NUL, or half of a surrogate pair. */
static bool add_escaped(struct buf *out, struct slice *rest)
{
    int32_t unit = take_escape(rest);
    struct slice after = *rest;

    if ((unit & ~0x3ff) == 0xd800 && slice_skip(&after, S("\\"))) {
        int32_t low = take_escape(&after);

        if ((low & ~0x3ff) == 0xdc00) {
            unit = 0x10000 + ((unit & 0x3ff) << 10 | (low & 0x3ff));
            *rest = after;
        }
    }

    bool is_character = unit >= 0 && (unit & ~0x7ff) != 0xd800;

    utf8_add(out, is_character ? unit : 0xfffd);
    return is_character && unit != 0;
}

bool json_unescape(struct buf *out, struct slice content)
{
    bool is_sound = true;
    struct slice plain;

    while (slice_split(&content, '\\', &plain)) {
        buf_add(out, plain);
        is_sound &= add_escaped(out, &content);
    }
    buf_add(out, plain);
    return is_sound;
}

static struct slice without_quotes(struct slice string)
{
    return (struct slice){string.ptr + 1, string.len - 2};
}

static bool has_escape(struct slice content)
{
    return slice_find(content, '\\') < content.len;
}

bool json_decode(struct slice value, struct buf *room, struct slice *text)
{
    if (!json_is(value, '"'))
        return false;
    *text = without_quotes(value);
    if (!has_escape(*text))
        return true;
    if (text->len > CONTENT_DECODED_MAX)
        return false;
    buf_clear(room);

    bool is_sound = json_unescape(room, *text);

    *text = buf_slice(room);
    return is_sound;
}

/* Checking. */

static bool fail(struct json_checker *checker, const char *fault)
{
    checker->fault = fault;
    return false;
}

static bool skip_byte(struct slice *rest, char byte)
{
    return json_is(*rest, byte) && slice_take(rest, 1).len;
}

void json_skip_spaces(struct slice *rest)
{
    while (rest->len && is_space(rest->ptr[0]))
        slice_take(rest, 1);
}

static bool skip_mark(struct slice *rest, char mark)
{
    json_skip_spaces(rest);
    return skip_byte(rest, mark);
}

static bool skip_digits(struct slice *rest)
{
    size_t len = 0;

    while (len < rest->len && ascii_is_digit(rest->ptr[len]))
        len++;
    return slice_take(rest, len).len > 0;
}

static bool skip_literal(struct slice *rest)
{
    return slice_skip(rest, S("true")) || slice_skip(rest, S("false")) ||
           slice_skip(rest, S("null"));
}

static bool skip_integer(struct slice *rest)
{
    skip_byte(rest, '-');
    return skip_byte(rest, '0') || skip_digits(rest);
}

bool json_skip_number(struct slice *rest)
{
    if (!skip_integer(rest))
        return false;
    if (skip_byte(rest, '.') && !skip_digits(rest))
        return false;
    if (!skip_byte(rest, 'e') && !skip_byte(rest, 'E'))
        return true;
    if (!skip_byte(rest, '+'))
        skip_byte(rest, '-');
    return skip_digits(rest);
}

typedef int8_t block __attribute__((vector_size(16))); /* signed: what is not ASCII is negative */

static inline block block_at(const char *bytes)
{
    block loaded;

    memcpy(&loaded, bytes, sizeof(loaded));
    return loaded;
}

/* Move on from a character within a string that is neither a quote nor a backslash, over printable
 * ASCII. Source code has \n, \t or \" in each line, so those are passed too, with no branch. The
 * first of two backslashes is a stop, and so each that is passed opens an escape. */
static const char *skip_plain(const char *at, const char *end)
{
    const char *start = at;

    for (; end - at > (ptrdiff_t)sizeof(block); at += sizeof(block)) {
        block here = block_at(at), next = block_at(at + 1);
        block stops = (here < ' ') | ((here == '"') & (block_at(at - 1) != '\\')) |
                      ((here == '\\') & ~((next == 'n') | (next == 't') | (next == '"')));
        uint64_t halves[2];

        memcpy(halves, &stops, sizeof(halves));
        if (halves[0])
            return at + __builtin_ctzll(le64toh(halves[0])) / CHAR_BIT;
        if (halves[1])
            return at + sizeof(*halves) + __builtin_ctzll(le64toh(halves[1])) / CHAR_BIT;
    }
    if (at > start && at[-1] == '\\')
        at++;
    while (at < end && (uint8_t)*at >= ' ' && (uint8_t)*at < 0x80 && *at != '"' && *at != '\\')
        at++;
    return at;
}

static bool is_continuation(char c)
{
    return (c & 0xc0) == 0x80;
}

/* The length of an escape or a character at `at`, if it is of a usual form; otherwise 0. */
static size_t usual_length(const char *at, const char *end)
{
    uint8_t first = (uint8_t)at[0];

    if (end - at < 6)
        return 0;
    if (first == '\\' && at[1] == 'u')
        return (ascii_hex_value(at[2]) | ascii_hex_value(at[3]) | ascii_hex_value(at[4]) |
                ascii_hex_value(at[5])) < 0
                   ? 0
                   : 6;
    if (first == '\\')
        return at[1] == 'n' || at[1] == '"' || at[1] == '\\' || at[1] == 't' ? 2 : 0;
    if (first >= 0xc2 && first < 0xe0)
        return is_continuation(at[1]) ? 2 : 0;
    if (first > 0xe0 && first < 0xf0 && first != 0xed)
        return is_continuation(at[1]) && is_continuation(at[2]) ? 3 : 0;
    return 0;
}

bool json_skip_string(struct slice *rest)
{
    if (!skip_byte(rest, '"'))
        return false;

    const char *at = rest->ptr, *end = at + rest->len;

    for (;;) {
        if (at < end && (uint8_t)*at < 0x80 && *at != '\\' && *at != '"')
            at = skip_plain(at, end);

        size_t usual = at < end ? usual_length(at, end) : 0;

        at += usual;
        if (usual)
            continue;
        *rest = (struct slice){at, (size_t)(end - at)};
        if (skip_byte(rest, '"'))
            return true;
        if (!rest->len || (skip_byte(rest, '\\') ? take_escape(rest) < 0 : utf8_take(rest) < 0x20))
            return false;
        at = rest->ptr;
    }
}

static bool check_key(struct json_checker *checker, struct slice *key)
{
    json_skip_spaces(&checker->rest);
    *key = checker->rest;
    if (!json_skip_string(&checker->rest))
        return false;
    key->len -= checker->rest.len;
    if (!json_decode(*key, &checker->room, key))
        return fail(checker,
                    "a key in its JSON holds \\u0000 or half of a surrogate pair, or is too long");
    if (checker->keys.count == JSON_KEYS_MAX)
        return fail(checker, "an object in its JSON has over " TEXT_OF(JSON_KEYS_MAX) " keys");
    if (checker->keys.count == checker->capacity)
        checker->keys.items = mem_grow(checker->keys.items, checker->capacity++, sizeof(uint64_t));
    checker->keys.items[checker->keys.count++] = slice_hash(*key);
    return skip_mark(&checker->rest, ':');
}

static int compare_hashes(const void *a, const void *b)
{
    uint64_t first = *(const uint64_t *)a, second = *(const uint64_t *)b;

    return (first > second) - (first < second);
}

/* The hash is keyed and 64 bits wide, so two that are equal are taken for equal keys. */
static bool close_object(struct json_checker *checker, size_t first)
{
    uint64_t *hashes = checker->keys.items + first;
    size_t count = checker->keys.count - first;
    bool is_small = count <= 8; /* then comparing each pair is quicker than sorting */

    checker->keys.count = first;
    if (!is_small)
        qsort(hashes, count, sizeof(*hashes), compare_hashes);
    for (size_t i = 1; i < count; i++)
        for (size_t j = is_small ? 0 : i - 1; j < i; j++)
            if (hashes[i] == hashes[j])
                return fail(checker, "an object in its JSON has the same key twice");
    return true;
}

static bool skip_scalar(struct slice *rest)
{
    if (json_is(*rest, '"'))
        return json_skip_string(rest);
    return rest->len && ascii_is_alpha(rest->ptr[0]) ? skip_literal(rest) : json_skip_number(rest);
}

static bool skip_key(struct slice *rest)
{
    json_skip_spaces(rest);
    return json_skip_string(rest) && skip_mark(rest, ':');
}

/* One bit for each open list or object, which is set for an object. */
struct nesting {
    struct buf *bits;
    size_t depth;
};

static void nest(struct nesting *nesting, bool is_object)
{
    size_t at = nesting->depth / CHAR_BIT, bit = nesting->depth++ % CHAR_BIT;

    if (at == buf_len(nesting->bits))
        buf_add_byte(nesting->bits, 0);

    unsigned char *byte = (unsigned char *)nesting->bits->data + at;

    *byte = (unsigned char)((*byte & ~(1U << bit)) | (unsigned)is_object << bit);
}

static bool is_in_object(const struct nesting *nesting)
{
    size_t level = nesting->depth - 1;

    return (unsigned char)nesting->bits->data[level / CHAR_BIT] >> level % CHAR_BIT & 1;
}

bool json_checker_skip(struct json_checker *checker)
{
    struct slice *rest = &checker->rest;
    struct nesting nesting = {.bits = &checker->nesting};

    do {
        if (nesting.depth && is_in_object(&nesting) && !skip_key(rest))
            return false;

        bool is_object = skip_mark(rest, '{');

        if (!is_object && !skip_byte(rest, '[')) {
            if (!skip_scalar(rest))
                return false;
        } else if (!skip_mark(rest, is_object ? '}' : ']')) {
            nest(&nesting, is_object);
            continue;
        }
        for (; nesting.depth && !skip_mark(rest, ','); nesting.depth--)
            if (!skip_mark(rest, is_in_object(&nesting) ? '}' : ']'))
                return false;
    } while (nesting.depth);
    return true;
}

bool json_checker_take(struct json_checker *checker, json_child_fn *take_child, void *argument)
{
    struct slice *rest = &checker->rest, key;
    size_t first_key = checker->keys.count;
    bool is_object = skip_mark(rest, '{');
    char closer = is_object ? '}' : ']';

    if (checker->values++ == JSON_VALUES_MAX)
        return fail(checker, "its JSON has over " TEXT_OF(JSON_VALUES_MAX) " values");
    if (!is_object && !skip_byte(rest, '['))
        return skip_scalar(rest);
    if (checker->depth == CONTENT_DEPTH_MAX)
        return fail(checker, "its JSON is nested over " TEXT_OF(CONTENT_DEPTH_MAX) " deep");
    if (skip_mark(rest, closer))
        return true;
    checker->depth++;
    do {
        if ((is_object && !check_key(checker, &key)) ||
            !take_child(checker, is_object ? &key : NULL, argument))
            return false;
    } while (skip_mark(rest, ','));
    checker->depth--;
    return skip_mark(rest, closer) && (!is_object || close_object(checker, first_key));
}

const char *json_checker_finish(struct json_checker *checker, bool is_taken)
{
    free(checker->keys.items);
    buf_free(&checker->room);
    buf_free(&checker->nesting);
    if (is_taken) {
        json_skip_spaces(&checker->rest);
        return checker->rest.len ? "something follows the JSON in its body" : NULL;
    }
    if (checker->values <= 1 && slice_starts(checker->rest, S("\xef\xbb\xbf")))
        return "its JSON starts with a byte order mark";
    return checker->fault ? checker->fault : "its body is not valid JSON in UTF-8";
}

static bool check_value(struct json_checker *checker, UNUSED const struct slice *key,
                        void *argument)
{
    return json_checker_take(checker, check_value, argument);
}

const char *json_check(struct slice text)
{
    struct json_checker checker = {.rest = text};

    return json_checker_finish(&checker, check_value(&checker, NULL, NULL));
}

/* Flat objects. */

static bool take_string(struct slice *rest, struct slice *content)
{
    struct slice string = *rest;

    if (!json_skip_string(rest))
        return false;
    string.len -= rest->len;
    *content = without_quotes(string);
    return true;
}

static bool take_flat_member(struct slice *rest, struct json_flat_member *member)
{
    if (!take_string(rest, &member->name) || has_escape(member->name) || !skip_byte(rest, ':'))
        return false;
    member->is_string = json_is(*rest, '"');
    if (member->is_string)
        return take_string(rest, &member->value);
    member->value = *rest;
    if (!skip_literal(rest) && !skip_integer(rest))
        return false;
    member->value.len -= rest->len;
    return true;
}

const char *json_flat_read(struct slice line, struct json_flat *members)
{
    static const char malformed[] = "it is not a JSON object as keymoat writes them";

    members->count = 0;
    if (!skip_byte(&line, '{'))
        return malformed;
    do {
        struct json_flat_member member;

        if (!take_flat_member(&line, &member))
            return malformed;
        FOR_EACH (earlier, *members)
            if (slice_equal_nocase(earlier->name, member.name))
                return "it has two members of the same name";
        if (members->count == COUNT_OF(members->items))
            return "it has too many members";
        members->items[members->count++] = member;
    } while (skip_byte(&line, ','));
    return slice_equal(line, S("}")) ? NULL : malformed;
}

static struct slice find_flat(const struct json_flat *members, struct slice name, bool is_string)
{
    FOR_EACH (member, *members)
        if (member->is_string == is_string && slice_equal(member->name, name))
            return member->value;
    return S("");
}

struct slice json_flat_string(const struct json_flat *members, struct slice name)
{
    return find_flat(members, name, true);
}

bool json_flat_number(const struct json_flat *members, struct slice name, uint64_t *number)
{
    return slice_to_number(find_flat(members, name, false), INT64_MAX, number);
}

/* Reading what has been checked. */

static bool is_filler(char c)
{
    return is_space(c) || c == ',' || c == ':';
}

static bool is_closer(char c)
{
    return c == ']' || c == '}';
}

char json_peek(struct slice *rest)
{
    while (rest->len && is_filler(rest->ptr[0]))
        slice_take(rest, 1);
    return (char)(rest->len && !is_closer(rest->ptr[0]) ? rest->ptr[0] : 0);
}

/* The offset of the quote that closes the string which opens at `at`. */
static size_t string_end(struct slice text, size_t at)
{
    for (size_t backslashes = 1; backslashes % 2;) {
        at += 1 + slice_find((struct slice){text.ptr + at + 1, text.len - at - 1}, '"');
        for (backslashes = 0; text.ptr[at - 1 - backslashes] == '\\';)
            backslashes++;
    }
    return at;
}

struct slice json_take(struct slice *rest)
{
    size_t len = 0, depth = 0;

    if (!json_peek(rest))
        return S("");
    for (; len < rest->len; len++) {
        char c = rest->ptr[len];

        if (!depth && (is_filler(c) || is_closer(c)))
            break;
        if (c == '"')
            len = string_end(*rest, len);
        else if (c == '[' || c == '{')
            depth++;
        else if (is_closer(c))
            depth--;
    }
    return slice_take(rest, len);
}

/* Take one character, in lower case, skipping underscores and dashes. Returns 0 at the end. */
static int32_t take_folded(struct slice *rest)
{
    while (skip_byte(rest, '_') || skip_byte(rest, '-'))
        continue;

    int32_t c = rest->len ? utf8_take(rest) : 0;

    switch (c) {
    case 0x130: /* dotted capital I */
    case 0x131: /* dotless i */
        return 'i';
    case 0x17f: /* long s */
        return 's';
    case 0x212a: /* Kelvin sign */
        return 'k';
    default:
        return c >= 'A' && c <= 'Z' ? ascii_lower((char)c) : c;
    }
}

bool json_key_resembles(struct slice key, struct slice name)
{
    /* The first letters settle most comparisons. */
    while (key.len && name.len && ascii_is_alpha(key.ptr[0]) && ascii_is_alpha(name.ptr[0]))
        if (ascii_lower(slice_take(&key, 1).ptr[0]) != ascii_lower(slice_take(&name, 1).ptr[0]))
            return false;
    for (int32_t c; (c = take_folded(&key)) == take_folded(&name);)
        if (c == 0)
            return true;
    return false;
}

bool json_find(struct slice object, struct slice name, struct slice *value)
{
    AUTO_BUF struct buf room = {0};
    struct slice rest = json_is(object, '{') ? json_inside(object) : S(""), key;

    *value = S("");
    while (json_decode(json_take(&rest), &room, &key)) {
        struct slice member = json_take(&rest);

        if (slice_equal(key, name))
            *value = member;
        else if (json_key_resembles(key, name))
            return false;
    }
    return true;
}
