#include "tool_settings/git_secrets.h"

#include "project/git_keys.h"
#include "redact/secret_names.h"
#include "redact/secret_patterns.h"
#include "redact/secret_values.h"
#include "redact/url_parts.h"
#include "registry/tool_config.h"

/* The ids of git's empty tree and of no commit, which many aliases and hooks have. */
#define EMPTY_TREE "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
#define NO_COMMIT  "0000000000000000000000000000000000000000"

enum {
    SHORTEST_SECRET = 6, /* so that `sort --key=2` is none */
    SHORTEST_TOKEN = 16, /* so that "the token expired" is none */
};

/* What a shell would fill in is not spelt out. */
static bool is_literal(struct slice word)
{
    return word.len && !slice_contains(word, S("$")) && !slice_contains(word, S("%"));
}

static bool is_secret_url(struct slice word)
{
    struct url_parts url;

    return slice_contains(word, S("://")) && url_take(&word, &url) &&
           (is_literal(url.password) || (is_literal(url.user) && url_user_is_token(&url)) ||
            url_is_webhook(&url));
}

/* As in `Authorization: Bearer WORD`, `--password WORD` and `curl -u name:word`. */
static bool is_announced(struct slice before, struct slice word)
{
    bool is_header = slice_ends(before, S(":")), is_option = slice_starts(before, S("-"));

    if (!is_literal(word) || word.ptr[0] == '-' || name_is_in("bearer basic token", word))
        return false;
    if (name_is_in("-u --user", before))
        return slice_contains(word, S(":")) && !slice_contains(word, S("://"));
    if (name_is_in("bearer basic token", before))
        return secret_looks_random(word) || word.len >= SHORTEST_TOKEN;
    before.len -= is_header;
    return (is_option || (is_header && slice_contains(before, S("-")))) &&
           word.len >= SHORTEST_SECRET && secret_name_judge(before) >= SECRET_NAME_KEY;
}

/* `rest` follows `word`, and has the value if that is in quotes. */
static bool is_secret_assignment(struct slice word, struct slice rest)
{
    struct slice name;

    if (!slice_split(&word, '=', &name) || secret_name_judge(name) < SECRET_NAME_KEY)
        return false;
    if (!word.len && (slice_skip(&rest, S("\"")) || slice_skip(&rest, S("'"))) && rest.len &&
        !strchr(GIT_WORD_SEPARATORS, rest.ptr[0]))
        tool_config_take_word(&rest, GIT_WORD_SEPARATORS, &word);
    return is_literal(word) && word.len >= SHORTEST_SECRET && !strchr("/~.", word.ptr[0]) &&
           !slice_contains(word, S("["));
}

bool git_text_holds_secret(struct slice text)
{
    struct slice rest = text, before = {0};

    for (struct slice word; tool_config_take_word(&rest, GIT_WORD_SEPARATORS, &word); before = word)
        if (is_secret_url(word) || is_announced(before, word) || is_secret_assignment(word, rest))
            return true;
    return secret_pattern_find(&text) != NULL;
}

static bool has_random_word(struct slice text)
{
    for (struct slice word; tool_config_take_word(&text, GIT_WORD_SEPARATORS, &word);)
        if (!slice_contains(word, S(EMPTY_TREE)) && !slice_contains(word, S(NO_COMMIT)) &&
            !slice_starts(word, S("/")) && secret_looks_random(word))
            return true;
    return false;
}

bool git_command_holds_secret(const char *command, bool is_filter)
{
    static const char *const signs[] = {" -k ",   "pass:",  "-pass ",  "password", "passphrase",
                                        "token=", "-token", "secret=", "-secret ", "key="};

    for (size_t i = 0; is_filter && i < COUNT_OF(signs); i++)
        if (strcasestr(command, signs[i]))
            return true;
    return strstr(command, "sshpass -p") || git_text_holds_secret(slice_of(command)) ||
           (is_filter ? secret_pattern_in(slice_of(command)) != NULL
                      : has_random_word(slice_of(command)));
}

/* Other tools keep their tokens in git's settings too, under names of all kinds. The id of a
 * signing key looks as random, but is public. */
bool git_setting_without_secret(struct buf *out, const char *key, struct slice value)
{
    return git_value_without_secret(out, key, value) &&
           (strcmp(key, "user.signingkey") == 0 ||
            (!value_holds_secret(buf_slice(out)) && !git_text_holds_secret(buf_slice(out)) &&
             !has_random_word(buf_slice(out))));
}
