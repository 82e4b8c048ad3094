#include "user_files/config_secrets.h"

#include "base/ascii.h"
#include "redact/text_secrets.h"
#include "redact/variables.h"

#define SERVER_LISTS "mcpServers mcp_servers mcp servers"
#define VARIABLES    "env environment set"
#define HEADERS      "headers http_headers requestHeaders"
#define URLS         "url httpUrl serverUrl baseURL base_url"
#define NAME_BYTES   "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

struct masking {
    const struct strings *placeholders;
    struct config_secrets *found;
    struct strings *taken; /* names of variables */
};

/* Where a value is. */
struct position {
    const char *path;    /* the keys that lead to it, from the top or from its server */
    const char *key;     /* its own; in a list, the option before it or else the list's */
    const cJSON *server; /* or NULL */
    enum secret_place place;
    bool expects_secret;
};

/* A name that is taken gets a number. */
static char *variable_for(const struct masking *masking, const struct position *at, const char *key)
{
    AUTO_FREE char *name = at->server
                               ? mem_format("MCP_%s_%s", at->server->string, key + strspn(key, "-"))
                               : mem_strdup(at->place == SECRET_IN_VARIABLE ? key : at->path);

    for (char *c = name; *c; c++)
        *c = (char)(!ascii_is_alnum(*c) ? '_' : *c >= 'a' ? *c - 'a' + 'A' : *c);

    char *variable = mem_strdup(name);

    for (unsigned number = 2; strings_contain(masking->taken, variable); number++) {
        free(variable);
        variable = mem_format("%s_%u", name, number);
    }
    strings_add(masking->taken, variable);
    return variable;
}

static const char *placeholder_of(const struct masking *masking, const char *name)
{
    char **found =
        masking->placeholders ? variables_find(masking->placeholders, slice_of(name)) : NULL;

    return found ? *found + strlen(name) + 1 : NULL;
}

/* Whether the value refers to a secret that is kept elsewhere, or is a word of a permission rule.
 */
static bool is_no_secret(const struct position *at, struct slice value)
{
    static const struct slice references[] = {S_INIT("{env:"), S_INIT("{file:"), S_INIT("${input:"),
                                              S_INIT("${user_config.")};
    bool names_variable = slice_starts(slice_of(at->key), S("env_")) || strstr(at->key, "_env") ||
                          strstr(at->key, "Env") || strstr(at->path, "env_http_headers");
    struct slice rest = value;

    for (size_t i = 0; i < COUNT_OF(references); i++)
        if (slice_contains(value, references[i]))
            return true;
    return name_is_in("allow ask deny", value) ||
           (names_variable && at->place != SECRET_IN_VARIABLE &&
            slice_take_while(&rest, NAME_BYTES).len == value.len);
}

/* Whether `text` ends in the commit or the digest to which a package is pinned. */
static bool ends_in_version(struct slice text)
{
    size_t digits = 0;

    for (; text.len && ascii_hex_value(text.ptr[text.len - 1]) >= 0; text.len--)
        digits++;
    return (digits == 40 && (slice_ends(text, S("@")) || slice_ends(text, S("#")))) ||
           (digits == 64 && slice_ends(text, S("sha256:")));
}

/* A key binding's "key" is no secret, and nor is the value of a pattern such as "*.key". */
static bool names_secret(const char *key)
{
    return !strpbrk(key, " */@") && !name_is_in("key keys", slice_of(key)) &&
           name_ends_in("key apikey token secret password passwd passphrase pat credential "
                        "credentials authorization",
                        slice_of(key));
}

static void find_spans(const struct position *at, struct slice value, struct spans *spans)
{
    struct slice key = slice_of(at->key);

    if ((!at->expects_secret && !names_secret(at->key)) || is_no_secret(at, value)) {
        text_find_secrets(value, spans);
        return;
    }

    setting_find_secrets(
        &(struct setting){
            .head = key, .key = key, .value = value, .secrecy = secret_name_judge(key)},
        spans);

    /* The key has been masked already, and lies in another text. */
    size_t kept = 0;

    FOR_EACH (span, *spans)
        if ((uintptr_t)span->ptr - (uintptr_t)value.ptr < value.len &&
            !ends_in_version(slice_between(value.ptr, slice_end(*span))))
            spans->items[kept++] = *span;
    spans->count = kept;
}

static struct slice without_scheme(struct slice secret)
{
    struct slice rest = secret, scheme;

    return slice_split(&rest, ' ', &scheme) && rest.len && name_is_in("Bearer Basic Token", scheme)
               ? rest
               : secret;
}

/* `before` is the part of the value that precedes the secret. */
static void locate(struct config_secret *secret, const struct position *at, struct slice before)
{
    struct slice key = slice_of(at->key);

    secret->place = at->place;
    if (at->place == SECRET_IN_PATH && slice_contains(before, S("?")) &&
        slice_ends(before, S("="))) {
        secret->place = SECRET_IN_QUERY;
        for (before.len--; before.len; slice_take(&before, 1))
            key = slice_take_until(&before, "?&");
    }
    secret->key = slice_dup(key);
}

static void secret_free(struct config_secret *secret)
{
    if (secret->value)
        explicit_bzero(secret->value, strlen(secret->value));
    free(secret->variable);
    free(secret->key);
    free(secret->server);
    free(secret->url);
    free(secret->value);
}

/* Takes `secret`. Returns its placeholder, or NULL if it is bound to none. */
static const char *add(const struct masking *masking, const struct position *at,
                       struct config_secret secret)
{
    const char *bound = placeholder_of(masking, secret.variable);

    if (!bound && secret.place == SECRET_IN_VARIABLE)
        bound = placeholder_of(masking, secret.key);
    secret.server = at->server ? mem_strdup(at->server->string) : NULL;
    if (bound)
        secret_free(&secret);
    else
        VEC_PUSH(*masking->found, secret);
    return bound;
}

/* cJSON frees with free(). */
static void replace_text(char **text, const struct buf *masked)
{
    explicit_bzero(*text, strlen(*text));
    free(*text);
    *text = slice_dup(buf_slice(masked));
}

/* A server may take a secret from the environment, as ${NAME}, {env:NAME} or by its bare name. */
static void add_references(const struct masking *masking, const struct position *at,
                           struct slice value)
{
    for (struct slice rest = value; rest.len;) {
        struct slice before = slice_take_until(&rest, NAME_BYTES);
        struct slice name = slice_take_while(&rest, NAME_BYTES);

        if (secret_name_judge(name) >= SECRET_NAME_KEY &&
            (name.len == value.len || slice_ends(before, S("$")) || slice_ends(before, S("${")) ||
             slice_ends(before, S("{env:"))))
            add(masking, at,
                (struct config_secret){slice_dup(name), mem_strdup(at->key), .place = at->place});
    }
}

static void mask_string(const struct masking *masking, const struct position *at, cJSON *string)
{
    struct slice value = {string->valuestring, strlen(string->valuestring)}, rest = value;
    AUTO_SPANS struct spans spans = {0};
    AUTO_BUF struct buf masked = {0};

    find_spans(at, value, &spans);
    if (!spans.count && at->server)
        add_references(masking, at, value);
    for (size_t i = 0; i < spans.count; i++) {
        struct slice span = without_scheme(spans.items[i]);
        struct config_secret secret = {.value = slice_dup(span)};

        locate(&secret, at, slice_between(value.ptr, span.ptr));
        secret.variable = variable_for(masking, at, secret.key);
        buf_add(&masked, slice_take(&rest, (size_t)(span.ptr - rest.ptr)));
        slice_take(&rest, span.len);

        const char *bound = add(masking, at, secret);

        if (bound)
            buf_add(&masked, slice_of(bound));
        else
            text_add_mask(&masked, i);
    }
    buf_add(&masked, rest);
    if (spans.count)
        replace_text(&string->valuestring, &masked);
}

static void enter_member(struct position *at, const cJSON *parent, const cJSON *member)
{
    struct slice key = slice_of(member->string);

    if (cJSON_IsObject(member) && name_is_in(SERVER_LISTS, slice_of(parent->string)) && !at->server)
        *at = (struct position){.server = member};
    else if (at->place == SECRET_IN_OTHER && cJSON_IsObject(member))
        at->place = name_is_in(VARIABLES, key) ? SECRET_IN_VARIABLE
                    : name_is_in(HEADERS, key) ? SECRET_IN_HEADER
                                               : SECRET_IN_OTHER;
    else if (at->place == SECRET_IN_OTHER && name_is_in(URLS, key))
        at->place = SECRET_IN_PATH;
    at->key = member->string;
    at->expects_secret |= at->place != SECRET_IN_OTHER || name_is_in("args query_params", key) ||
                          (cJSON_IsArray(member) && name_is_in("command", key));
}

static void mask_key(cJSON *member)
{
    AUTO_BUF struct buf masked = {0};

    if (member->string && text_mask(&masked, slice_of(member->string)))
        replace_text(&member->string, &masked);
}

static void note_url(struct config_secrets *found, size_t first, const cJSON *server)
{
    for (const cJSON *member = server->child; member; member = member->next)
        if (cJSON_IsString(member) && name_is_in(URLS, slice_of(member->string)))
            for (size_t i = first; i < found->count; i++)
                if (!found->items[i].url)
                    found->items[i].url = mem_strdup(member->valuestring);
}

/* Whether `option` is one, and `next` seems to be its value. */
static bool takes_value(const cJSON *option, const cJSON *next)
{
    struct slice name = slice_of(cJSON_GetStringValue(option));

    return slice_starts(name, S("-")) && !slice_starts(name, S("--no-")) &&
           slice_find(name, '=') == name.len &&
           !slice_starts(slice_of(cJSON_GetStringValue(next)), S("--"));
}

/* NOLINTNEXTLINE(misc-no-recursion): the parsers bound the depth. */
static void mask_children(const struct masking *masking, const struct position *at, cJSON *parent)
{
    const cJSON *previous = NULL;

    for (cJSON *child = parent->child; child; previous = child, child = child->next) {
        struct position inner = *at;
        size_t first = masking->found->count;

        mask_key(child);
        if (child->string)
            enter_member(&inner, parent, child);
        else if (previous && takes_value(previous, child))
            inner.key = previous->valuestring;

        AUTO_FREE char *path = mem_format("%s%s%s", at->path, *at->path ? "_" : "", inner.key);

        inner.path = inner.key == at->key ? at->path : path;
        if (cJSON_IsString(child))
            mask_string(masking, &inner, child);
        else
            mask_children(masking, &inner, child);
        if (inner.server == child)
            note_url(masking->found, first, child);
    }
}

void config_secrets_mask(cJSON *tree, const struct strings *placeholders,
                         struct config_secrets *found)
{
    CLEANUP(strings_free) struct strings taken = {0};

    mask_children(&(struct masking){placeholders, found, &taken},
                  &(struct position){.path = "", .key = ""}, tree);
}

void config_secrets_free(struct config_secrets *secrets)
{
    FOR_EACH (secret, *secrets)
        secret_free(secret);
    free(secrets->items);
    *secrets = (struct config_secrets){0};
}
