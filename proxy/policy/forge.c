#include "policy/forge.h"

#include "base/ascii.h"
#include "policy/session_reference.h"

/* Names. */

static bool is_name(struct slice text)
{
    for (size_t i = 0; i < text.len; i++)
        if (!ascii_is_alnum(text.ptr[i]) &&
            !slice_contains(S("._-"), (struct slice){text.ptr + i, 1}))
            return false;
    return text.len && !slice_equal(text, S(".")) && !slice_equal(text, S(".."));
}

/* How many names it has, with slashes between; or 0 if it has anything else. */
static size_t count_names(struct slice text)
{
    size_t count = 0;
    struct slice name;

    for (bool more = text.len <= CONTENT_NAME_MAX; more; count++) {
        more = slice_split(&text, '/', &name);
        if (!is_name(name))
            return 0;
    }
    return count;
}

bool forge_is_repository(struct slice text)
{
    return count_names(text) > 1;
}

bool forge_is_pattern(struct slice text)
{
    AUTO_BUF struct buf sample = {0};

    for (struct slice before, key; session_take_reference(&text, &before, &key);)
        buf_format(&sample, "%.*sa/b", SLICE_ARG(before));
    buf_add(&sample, text);
    text = buf_slice(&sample);
    if (!slice_ends(text, S("/*")))
        return forge_is_repository(text);
    text.len -= strlen("/*");
    return slice_equal(text, S("*")) || count_names(text);
}

bool forge_is_number(struct slice text)
{
    uint64_t number;

    return slice_to_number(text, INT64_MAX, &number) && text.ptr[0] != '0';
}

bool forge_permits_all(const struct forge_rule *rule)
{
    return strings_contain(&rule->repositories, "*/*");
}

static bool skip_word(struct slice *rest, struct slice word)
{
    return slice_starts_nocase(*rest, word) && slice_take(rest, word.len).len;
}

/* Only the pattern's own star is a wildcard, and never one in a value. */
static bool covers(struct slice pattern, struct slice repository,
                   const struct session_values *session)
{
    for (struct slice before, key; session_take_reference(&pattern, &before, &key);)
        if ((before.len && !skip_word(&repository, before)) ||
            !skip_word(&repository, session_values_get(session, key)))
            return false;
    return slice_ends(pattern, S("*"))
               ? slice_starts_nocase(repository, slice_take(&pattern, pattern.len - 1))
               : slice_equal_nocase(repository, pattern);
}

bool forge_permits(const struct forge_rule *rule, struct slice repository,
                   const struct session_values *session)
{
    if (!forge_is_repository(repository))
        return false;
    FOR_EACH (pattern, rule->repositories)
        if (covers(slice_of(*pattern), repository, session))
            return true;
    return forge_permits_all(rule);
}

/* Paths. Forges ignore the letter case of names, and so all of a path is read that way. */

/* Take what precedes the first `word`, and drop the word. With none, nothing is taken. */
static bool split_at(struct slice *rest, struct slice word, struct slice *front)
{
    for (struct slice tail = *rest; tail.len; slice_take(&tail, 1)) {
        if (slice_starts_nocase(tail, word)) {
            *front = slice_take(rest, rest->len - tail.len);
            return skip_word(rest, word);
        }
    }
    return false;
}

static struct slice take_two_segments(struct slice *rest)
{
    struct slice all = *rest, owner, name;

    slice_split(rest, '/', &owner);
    slice_split(rest, '/', &name);
    return slice_take(&all, owner.len + 1 + name.len);
}

static enum forge_route read_git_path(struct slice rest, bool writes, struct forge_target *target)
{
    struct slice *name = &target->repository;
    enum forge_route route = FORGE_ROUTE_OTHER;

    if (writes && split_at(&rest, S("/git-receive-pack"), name))
        route = rest.len ? FORGE_ROUTE_UNCLEAR : FORGE_ROUTE_PUSH;
    else if (writes && split_at(&rest, S("/info/lfs/"), name))
        route = slice_equal(rest, S("objects/batch")) ? FORGE_ROUTE_LFS_BATCH : FORGE_ROUTE_WRITE;
    else if (writes && split_at(&rest, S("/gitlab-lfs/"), name))
        route = FORGE_ROUTE_WRITE;
    else if (!writes && split_at(&rest, S("/info/refs"), name))
        route = FORGE_ROUTE_REFS;
    if (slice_ends(*name, S(".git")))
        name->len -= strlen(".git");
    return route;
}

static enum forge_route read_github_api_path(struct slice rest, struct forge_target *target)
{
    if (skip_word(&rest, S("graphql")))
        return FORGE_ROUTE_GRAPHQL;
    if (skip_word(&rest, S("repos/")))
        target->repository = take_two_segments(&rest);
    else if ((target->is_id = skip_word(&rest, S("repositories/"))))
        slice_split(&rest, '/', &target->repository);
    else
        return FORGE_ROUTE_OTHER;
    return slice_equal(rest, S("pulls")) ? FORGE_ROUTE_PULLS : FORGE_ROUTE_WRITE;
}

/* A project is one segment: its number, or its name with the slashes encoded. */
static enum forge_route read_gitlab_api_path(struct slice rest, struct forge_target *target)
{
    if (!skip_word(&rest, S("v4/projects/")))
        return FORGE_ROUTE_OTHER;
    slice_split(&rest, '/', &target->repository);
    target->is_id = forge_is_number(target->repository);

    char *name = target->path.bytes + (target->repository.ptr - target->path.bytes);

    for (size_t i = 0; i < target->repository.len; i++)
        if (name[i] == PATH_INNER_SLASH)
            name[i] = '/';
    return skip_word(&rest, S("issues")) || skip_word(&rest, S("merge_requests"))
               ? FORGE_ROUTE_DISCUSSION
               : FORGE_ROUTE_WRITE;
}

static enum forge_route read_path(enum forge_type type, bool writes, struct forge_target *target)
{
    struct slice rest = path_reading_slice(&target->path);

    slice_take(&rest, 1);
    if (type == FORGE_GITLAB && skip_word(&rest, S("api/")))
        return writes ? read_gitlab_api_path(rest, target) : FORGE_ROUTE_OTHER;
    if (type == FORGE_GITLAB || type == FORGE_GITHUB)
        return read_git_path(rest, writes, target);
    if (!writes)
        return FORGE_ROUTE_OTHER;
    if (type == FORGE_GITHUB_API)
        return read_github_api_path(rest, target);
    if (slice_starts(rest, S("alambic/media/")))
        return FORGE_ROUTE_STORAGE;
    target->repository = take_two_segments(&rest);
    return FORGE_ROUTE_WRITE;
}

static bool may_write(const struct request_view *request)
{
    for (size_t i = 0; i < request->method_count; i++)
        if (!http_list_contains(S("GET,HEAD,OPTIONS"), slice_of(request->methods[i].name)))
            return true;
    return false;
}

/* GitLab's projects nest, so its routes can be allowed only by how they end; and to `allow`, an
 * encoded slash is a slash. To GitLab, `/jwt/auth.git%2Finfo%2Frefs` is /jwt/auth with a suffix. */
static bool feigns_ending(struct slice plain, struct slice routed, bool writes)
{
    static const struct slice write_endings[] = {S_INIT("/issues"), S_INIT("/merge_requests"),
                                                 S_INIT("/notes")};
    const struct slice refs = S("/info/refs"), objects = S(".git/gitlab-lfs/objects/");

    for (size_t i = 0; writes && i < COUNT_OF(write_endings); i++)
        if (slice_ends(plain, write_endings[i]) && !slice_ends(routed, write_endings[i]))
            return true;
    return (slice_ends(plain, refs) && !slice_ends(routed, refs)) ||
           (slice_contains(plain, objects) && !slice_contains(routed, objects));
}

void forge_find_target(const struct forge_rule *rule, const struct request_view *request,
                       struct forge_target *target)
{
    bool writes = may_write(request);
    unsigned quirks = request->path.quirks;

    target->repository = S("");
    target->is_id = false;
    target->session = request->session;
    path_read(&request->path, PATH_KEEP_ENCODED_SLASHES, &target->path);
    target->route = read_path(rule->type, writes, target);

    /* An encoded slash could hide the words by which a route is known. */
    if (writes && (quirks & ~(unsigned)PATH_KEEP_ENCODED_SLASHES ||
                   (quirks && target->route < FORGE_ROUTE_DISCUSSION) ||
                   (target->is_id && !forge_is_number(target->repository))))
        target->route = FORGE_ROUTE_UNCLEAR;
    if (rule->type == FORGE_GITLAB && quirks & PATH_KEEP_ENCODED_SLASHES &&
        feigns_ending(path_reading_slice(&request->path.plain), path_reading_slice(&target->path),
                      writes))
        target->route = FORGE_ROUTE_UNCLEAR;
}

const char *forge_objection(const struct forge_rule *rule, const struct forge_target *target)
{
    if (target->route == FORGE_ROUTE_UNCLEAR)
        return "its path does not plainly name one repository and one route";
    return target->route < FORGE_ROUTE_PUSH || target->is_id ||
                   (target->route == FORGE_ROUTE_PULLS && rule->may_ask) ||
                   forge_permits(rule, target->repository, target->session)
               ? NULL
               : rule->advice;
}

void forge_rule_free(struct forge_rule *rule)
{
    free(rule->host);
    free(rule->api_host);
    strings_free(&rule->repositories);
    free(rule->advice);
}
