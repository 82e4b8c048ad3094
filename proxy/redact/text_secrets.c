#include "redact/text_secrets.h"

#include "base/ascii.h"
#include "redact/secret_patterns.h"
#include "redact/url_parts.h"

#define QUOTES "\"'`"

enum {
    VALUE_MIN = 8,
    PASSWORD_MIN = 4,
    VALUE_MAX = 4096,
    TOKEN_MIN = 20,
    GAP_MAX = 8, /* between a name and its value */
};

static bool is_word_byte(char c)
{
    return ascii_is_alnum(c) || c == '_' || c == '-' || c == '.' || c == '+' || c == '~';
}

static struct slice take_run(struct slice *rest, bool of_word)
{
    size_t len = 0;

    while (len < rest->len && is_word_byte(rest->ptr[len]) == of_word)
        len++;
    return slice_take(rest, len);
}

static bool has_any(struct slice text, const char *set)
{
    slice_take_until(&text, set);
    return text.len > 0;
}

static bool has_letter_and_digit(struct slice text)
{
    bool has_letter = false, has_digit = false;

    for (size_t i = 0; i < text.len; i++) {
        has_letter |= ascii_is_alpha(text.ptr[i]);
        has_digit |= ascii_is_digit(text.ptr[i]);
    }
    return has_letter && has_digit;
}

/* Whether `gap` gives `name` a literal, as in NAME=x, name: x, name = "x", --name x or Bearer x. */
static bool assigns(struct slice name, struct slice gap)
{
    struct slice rest = gap;

    /* Most gaps are the space between two words of prose. */
    if (gap.len == 1 && gap.ptr[0] == ' ' && !byte_is_in("-Bb", name.ptr[0]))
        return false;
    if (gap.len > GAP_MAX || slice_take_while(&rest, QUOTES " \t=:\\]").len < gap.len)
        return false;
    if (!has_any(gap, "=:"))
        return slice_starts(name, S("--")) || name_is_in("Bearer Basic -u", name);
    return gap.len == 1 || has_any(gap, ":") || byte_is_in(QUOTES, gap.ptr[gap.len - 1]);
}

static bool is_in_capitals(struct slice name)
{
    return !has_any(name, "abcdefghijklmnopqrstuvwxyz");
}

/* The less a name could mean anything else, the less its value need look like a secret. */
static bool is_secret_of(struct slice name, struct slice value, bool is_quoted)
{
    bool is_shells = is_in_capitals(name) || name.ptr[0] == '-';
    bool is_mixed = value.len >= VALUE_MIN && has_letter_and_digit(value);

    if (!is_mixed && !is_shells)
        return false;
    if (name_is_in("Bearer Basic", name))
        return is_mixed && (value.len >= TOKEN_MIN || secret_looks_random(value));

    enum secret_name secrecy = secret_name_judge(name);

    if (secrecy < SECRET_NAME_KEY)
        return false;
    if (is_mixed && secret_looks_random(value))
        return is_quoted || is_shells || !has_any(value, "."); /* a dot may select a member */
    if (secrecy == SECRET_NAME_PASSWORD)
        return is_mixed
                   ? is_quoted || is_shells
                   : value.len >= PASSWORD_MIN && name.len > strlen("PASS") && name.ptr[0] != '-' &&
                         !has_any(value, "./") && !name_is_in("true false none null", value);
    return is_mixed && is_shells && !has_any(value, "./") &&
           (!name_ends_in("key keys", name) || name_ends_in("apikey", name) ||
            slice_contains(name, S("API")) || slice_contains(name, S("api")));
}

/* The secret that `rest` starts with, if `gap` gives one to `name`; or else nothing. */
static struct slice assigned_secret(struct slice name, struct slice gap, struct slice rest)
{
    if (!assigns(name, gap))
        return S("");

    bool is_quoted = byte_is_in(QUOTES, gap.ptr[gap.len - 1]);
    struct slice near = slice_take(&rest, VALUE_MAX); /* so that the search stays linear */
    struct slice value =
        slice_take_until(&near, is_quoted ? QUOTES " \t\r\n\\" : QUOTES " \t\r\n\\,;&|)]}<>");
    struct slice user;

    if (has_any(value, is_quoted ? "{<" : "([{$") || slice_contains(value, S("://")) ||
        slice_contains(value, S(MASK_PREFIX)) || name_is_in("./* ../* ~/*", value) ||
        (has_any(gap, ":") && !has_letter_and_digit(value)))
        return S("");
    if (!name_is_in("-u --user", name))
        return is_secret_of(name, value, is_quoted) ? value : S("");
    return slice_split(&value, ':', &user) && value.len >= VALUE_MIN && has_letter_and_digit(value)
               ? value
               : S("");
}

/* The password of the URL that `rest` starts with, or the end of a webhook's; or else nothing. */
static struct slice secret_in_url(struct slice rest)
{
    struct slice near = slice_take(&rest, VALUE_MAX);
    struct slice text = slice_take_until(&near, QUOTES " \t\r\n<>)\\"), last = S("");
    struct url_parts url;

    if (!url_take(&text, &url) || url_is_loopback(&url))
        return S("");
    if (url.password.len)
        return has_any(url.password, "${%") || name_is_in("pass password pwd", url.password)
                   ? S("")
                   : url.password;
    if (url_user_is_token(&url) && secret_looks_random(url.user))
        return url.user;
    for (struct slice path = url.path, segment; url_is_webhook(&url) && path.len;) {
        slice_split(&path, '/', &segment);
        if (segment.len >= last.len && has_letter_and_digit(segment) && !has_any(segment, "${"))
            last = segment;
    }
    return last;
}

/* `rest` starts with a key's PEM block. */
static struct slice private_key(struct slice rest)
{
    const char *start = rest.ptr;

    while (rest.len && !slice_skip(&rest, S("-----END ")))
        slice_take(&rest, 1);
    slice_take_until(&rest, "-");
    slice_take_while(&rest, "-");
    return slice_between(start, rest.ptr);
}

static bool is_token(struct slice word)
{
    return word.len >= TOKEN_MIN && has_letter_and_digit(word) &&
           (slice_starts(word, S("eyJ")) ? has_any(word, ".") && secret_pattern_in(word)
                                         : secret_pattern_find(&word) != NULL);
}

static bool starts_private_key(struct slice word, struct slice rest)
{
    struct slice sample = slice_take(&rest, 512), found = sample;

    return slice_equal(word, S("-----BEGIN")) && secret_pattern_find(&found) &&
           found.ptr == sample.ptr;
}

void text_find_secrets(struct slice text, struct spans *secrets)
{
    struct slice name = S("");

    while (text.len) {
        struct slice gap = take_run(&text, false), from = text, word = take_run(&text, true);
        struct slice secret = name.len && word.len ? assigned_secret(name, gap, from) : S("");

        if (!secret.len && slice_starts(text, S("://")))
            secret = secret_in_url(from);
        if (!secret.len && starts_private_key(word, from))
            secret = private_key(from);
        if (!secret.len && is_token(word))
            secret = word;
        name = secret.len ? S("") : word;
        if (secret.len) {
            VEC_PUSH(*secrets, secret);
            text = slice_between(slice_end(secret), slice_end(from));
        }
    }
}

void text_add_mask(struct buf *out, size_t number)
{
    buf_format(out, MASK_PREFIX "%0*zx", MASK_DIGITS, number);
}

bool text_mask(struct buf *out, struct slice text)
{
    AUTO_SPANS struct spans secrets = {0};

    text_find_secrets(text, &secrets);
    FOR_EACH (secret, secrets) {
        buf_add(out, slice_take(&text, (size_t)(secret->ptr - text.ptr)));
        slice_take(&text, secret->len);
        text_add_mask(out, (size_t)(secret - secrets.items));
    }
    buf_add(out, text);
    return secrets.count > 0;
}
