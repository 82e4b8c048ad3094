#include "policy/rule.h"

static void rule_free(struct rule *rule)
{
    free(rule->text);
    strings_free(&rule->methods);
    glob_free(&rule->path);
    glob_free(&rule->folded_path);
}

static bool parse_methods(struct slice list, struct strings *methods, struct error *error)
{
    if (list.len == 0 || slice_equal(list, S("*")))
        return true;
    for (bool more = true; more;) {
        struct method method;
        struct slice word;

        more = slice_split(&list, ',', &word);
        if (!method_parse(slice_trim(word), &method))
            return error_set(error, "write methods and a path with no host, such as "
                                    "'GET,POST /v1/**'");
        if (methods->count == METHODS_PER_RULE_MAX)
            return error_set(error, "it has more than %d methods", METHODS_PER_RULE_MAX);
        if (!strings_contain(methods, method.name))
            strings_add(methods, method.name);
    }
    strings_sort(methods);
    return true;
}

static char *format_rule(const struct strings *methods, struct slice pattern)
{
    AUTO_BUF struct buf text = {0};

    FOR_EACH (method, *methods)
        buf_format(&text, "%s%s", buf_len(&text) ? "," : "", *method);
    return mem_format("%s %.*s", methods->count ? buf_string(&text) : "*", SLICE_ARG(pattern));
}

static bool parse(struct slice text, struct rule *rule, struct error *error)
{
    rule->is_all = slice_equal_nocase(text, S("all"));

    struct slice pattern = rule->is_all ? S("/**") : text;
    struct slice methods = slice_take(&pattern, slice_find(pattern, '/'));

    if (pattern.len == 0)
        return error_set(error, "it has no path; write a rule such as 'GET /v1/**', and quote one "
                                "that has a comma inside [ ]");
    if (methods.len && slice_trim(methods).len == methods.len)
        return error_set(error, "write methods, a space, and a path that starts with a slash and "
                                "has no host, such as 'GET /v1/**'");
    if (!parse_methods(slice_trim(methods), &rule->methods, error) ||
        !glob_compile(pattern, &rule->path, error))
        return false;

    struct slice code = {rule->path.code, rule->path.len};

    rule->has_quirks = slice_contains(code, S(";")) || slice_contains(code, S("//"));
    rule->folded_path = glob_fold(&rule->path);
    rule->text = rule->is_all ? mem_strdup("all") : format_rule(&rule->methods, pattern);
    return true;
}

bool rules_add(struct rules *rules, struct slice text, struct source_location place,
               struct error *error)
{
    struct rule rule = {.place = place};

    if (!parse(slice_trim(text), &rule, error)) {
        rule_free(&rule);
        return source_location_error(place, error, "bad rule '%.*s': %s", EXCERPT_ARG(text),
                                     error->text);
    }
    VEC_PUSH(*rules, rule);
    return true;
}

static int compare_rules(const void *a, const void *b)
{
    return strcmp(((const struct rule *)a)->text, ((const struct rule *)b)->text);
}

void rules_sort(struct rules *rules)
{
    VEC_SORT(*rules, compare_rules);
    rules->plain.count = rules->folded.count = 0;
    for (size_t i = 0; rules->count > RULES_UNINDEXED_MAX && i < rules->count; i++) {
        prefix_index_add(&rules->plain, &rules->items[i].path, i);
        prefix_index_add(&rules->folded, &rules->items[i].folded_path, i);
    }
    prefix_index_sort(&rules->plain);
    prefix_index_sort(&rules->folded);
}

void rules_free(struct rules *rules)
{
    FOR_EACH (rule, *rules)
        rule_free(rule);
    free(rules->items);
    free(rules->plain.items);
    free(rules->folded.items);
    *rules = (struct rules){0};
}

static bool covers_method(const struct rule *rule, const char *method)
{
    return rule->methods.count == 0 || strings_contain(&rule->methods, method) ||
           (strcmp(method, "HEAD") == 0 && strings_contain(&rule->methods, "GET"));
}

/* A path must not owe its match to parts that a server may drop: `/admin;.js` is no script. */
static bool covers_shortened(const struct rule *rule, const struct request_view *request)
{
    const struct path *path = &request->path;
    const unsigned shortening = PATH_DROP_PARAMETERS | PATH_MERGE_SLASHES;
    struct path_reading reading;

    if (rule->has_quirks || !(path->quirks & shortening))
        return true;
    path_read(path, shortening, &reading);
    return glob_matches_for(&rule->path, path_reading_slice(&reading), request->session, false);
}

struct search {
    const struct rules *rules;
    struct slice reading;
    const struct request_view *request;
    const char *method;    /* only for `allow` rules */
    bool has_every_method; /* only for `deny` rules */
};

static const struct rule *find(const struct search *search, const struct prefix_index *prefix_index,
                               bool (*applies)(size_t number, const void *search))
{
    const struct rules *rules = search->rules;
    size_t number = 0;

    if (prefix_index->count == rules->count && rules->count)
        number = prefix_index_find(prefix_index, search->reading, applies, search);
    else
        while (number < rules->count && !applies(number, search))
            number++;
    return number < rules->count ? &rules->items[number] : NULL;
}

static bool allows(size_t number, const void *context)
{
    const struct search *search = context;
    const struct rule *rule = &search->rules->items[number];

    return glob_matches_for(&rule->path, search->reading, search->request->session, false) &&
           covers_method(rule, search->method) && covers_shortened(rule, search->request);
}

const struct rule *rules_find_allowing(const struct rules *rules, const char *method,
                                       const struct request_view *request)
{
    return find(
        &(struct search){rules, path_reading_slice(&request->path.plain), request, method, false},
        &rules->plain, allows);
}

static bool covers_any_method(const struct rule *rule, const struct search *search)
{
    const struct request_view *request = search->request;

    if (search->has_every_method)
        return true;
    for (size_t i = 0; i < request->method_count; i++)
        if (covers_method(rule, request->methods[i].name))
            return true;
    return false;
}

static bool denies_plain(size_t number, const void *context)
{
    const struct search *search = context;
    const struct rule *rule = &search->rules->items[number];

    return covers_any_method(rule, search) &&
           glob_matches_for(&rule->path, search->reading, search->request->session, true);
}

/* Match the folded pattern, with or without the path's trailing slash. */
static bool denies_folded(size_t number, const void *context)
{
    const struct search *search = context;
    const struct rule *rule = &search->rules->items[number];
    const struct session_values *session = search->request->session;
    struct slice folded = search->reading;

    return covers_any_method(rule, search) &&
           (glob_matches_for(&rule->folded_path, folded, session, true) ||
            (slice_ends(folded, S("/")) &&
             glob_matches_for(&rule->folded_path, (struct slice){folded.ptr, folded.len - 1},
                              session, true)));
}

static const struct rule *find_denying(const struct rules *rules,
                                       const struct request_view *request, bool has_every_method)
{
    const struct path *path = &request->path;
    const unsigned always = PATH_LOWER_CASE | PATH_MERGE_SLASHES;
    const unsigned quirks = path->quirks & ~always;
    struct search search = {rules, path_reading_slice(&path->plain), request, NULL,
                            has_every_method};
    const struct rule *rule = find(&search, &rules->plain, denies_plain);
    struct path_reading reading;

    /* Try each combination of the path's quirks. Most paths have none, and need one round. */
    for (unsigned some = 0; !rule && rules->count && some <= quirks; some++) {
        if (some & ~quirks)
            continue;
        path_read(path, some | always, &reading);
        search.reading = path_reading_slice(&reading);
        rule = find(&search, &rules->folded, denies_folded);
    }
    return rule;
}

const struct rule *rules_find_denying(const struct rules *rules, const struct request_view *request)
{
    return find_denying(rules, request, false);
}

const struct rule *rules_find_denying_path(const struct rules *rules,
                                           const struct request_view *request)
{
    return find_denying(rules, request, true);
}
