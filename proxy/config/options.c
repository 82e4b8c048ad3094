/* --secret and --allow, and the key `allow`, which lists the same texts. */
#include "base/ascii.h"
#include "config/confinement.h"
#include "config/implicit.h"
#include "config/widen.h"

static const struct source_location allow_place = {.file = "--allow"},
                                    secret_place = {.file = "--secret"};

/* These hold the rules that name no service. */
static const struct slice options_service = S_INIT(POLICY_COMMAND_LINE),
                          keys_service = S_INIT("allow-list");

static bool parse_secret(struct slice text, struct slice *variable, struct host *host,
                         struct error *error)
{
    /* Quote nothing before the '@': the shell may have put the secret itself there. */
    if (!slice_split(&text, '@', variable) || !keys_is_variable_name(*variable))
        return error_set(error, "expected VAR@HOST, where VAR is the name of a variable, with no "
                                "'$' and no value");
    if (!host_parse(&text, host, error))
        return false;
    if (text.len && !slice_equal(text, S("/")))
        return error_set(error, "HOST has no path; to narrow what is allowed, add an --allow");
    return true;
}

/* Each variable has a service of its own, which follows the others on its hosts. */
static bool add_secret(struct loader *loader, struct slice text)
{
    struct host host = {.kind = HOST_FOLLOWS, .place = secret_place};
    struct slice variable;

    if (!parse_secret(slice_trim(text), &variable, &host, loader->error))
        return source_location_prefix(secret_place, loader->error);

    struct draft *draft = loader_draft(loader, variable, secret_place);

    if (draft->is_defined && !draft->service->is_follower)
        return source_location_error(
            secret_place, loader->error, "the service at %s is also named %s; rename it",
            source_location_format(draft->service->place).text, draft->service->name);
    if (!draft->service->is_follower) {
        struct credential credential = {
            .name = slice_dup(variable), .env = slice_dup(variable), .place = secret_place};

        VEC_PUSH(credential.sources,
                 (struct secret_source){.kind = SOURCE_ENV, .name = slice_dup(variable)});
        VEC_PUSH(draft->service->credentials, credential);
        draft->is_defined = draft->service->is_follower = true;
    }
    confinement_note_key(loader, draft, KEY_REACHES, secret_place);
    VEC_PUSH(draft->service->hosts, host);
    return true;
}

/* Take `SERVICE: ` if it is there. The blank tells it from `host:port` and `scheme://`. */
static struct slice take_service_name(struct slice *text, struct slice unnamed)
{
    struct slice rest = *text, name;

    if (!slice_split(&rest, ':', &name) || rest.len == 0 || !ascii_is_blank(rest.ptr[0]))
        return unnamed;
    *text = slice_trim(rest);
    return name;
}

/* Take the words before the host: all up to the last blank that precedes any slash. */
static struct slice take_methods(struct slice *text)
{
    size_t len = slice_find(*text, '/');

    while (len && !ascii_is_blank(text->ptr[len - 1]))
        len--;
    return slice_trim(slice_take(text, len));
}

static bool parse_allow(struct slice text, struct host *host, struct error *error)
{
    const struct source_location place = host->place;
    struct slice methods = take_methods(&text);

    if (text.len == 0 || slice_starts(text, S("/")) || slice_contains(methods, S(".")))
        return source_location_error(
            place, error,
            "expected '[SERVICE: ][METHOD ]HOST[/PATH]' with one host, such as "
            "'GET docs.example.com/**'");
    if (!host_parse(&text, host, error))
        return source_location_prefix(place, error);
    if (scheme_is_tunnel(host->endpoint.scheme)) {
        if (methods.len || (text.len && !slice_equal(text, S("/"))))
            return source_location_error(place, error,
                                         "%s is not inspected, so it takes no method or "
                                         "path",
                                         host_format(host).text);
        text.len = 0;
    }
    if (methods.len == 0 && text.len == 0)
        return rules_add(&host->allow, S("all"), place, error);
    if (text.len == 0)
        text = S("/**");
    if (text.ptr[0] != '/')
        return source_location_error(place, error,
                                     "rules see no query or fragment, so end with the path");

    AUTO_FREE char *rule =
        mem_format("%.*s%s%.*s", SLICE_ARG(methods), methods.len ? " " : "", SLICE_ARG(text));

    return rules_add(&host->allow, slice_of(rule), place, error);
}

/* The rule stays with its own host: it does not spread to the service's other hosts, nor do the
 * service's rules spread to it. */
static bool add_allow(struct loader *loader, struct slice text, struct source_location place)
{
    const struct slice unnamed_service = place.line ? keys_service : options_service;
    struct host host = {.kind = HOST_OWN_RULES, .place = place};
    struct slice name = take_service_name(&text, unnamed_service);

    if (name.ptr != unnamed_service.ptr && implicit_passes_over(loader, name, place))
        return true;

    struct draft *draft = draft_of(hash_table_find(&loader->drafts, name));

    if (name.ptr == unnamed_service.ptr && draft && draft->service->place.line)
        return source_location_error(draft->service->place, loader->error,
                                     "the name '%s' is kept for %s; choose another", name.ptr,
                                     place.line ? "'allow'" : "--allow");
    if (!draft && !slice_equal(name, unnamed_service))
        return loader_no_such_service(loader, name, place, "add to");
    if (!parse_allow(text, &host, loader->error))
        return false;
    if (!draft) {
        draft = loader_draft(loader, name, (struct source_location){.file = place.file});
        draft->is_defined = true;
    }
    confinement_note_key(loader, draft, KEY_REACHES, place);
    VEC_PUSH(draft->service->hosts, host);
    return true;
}

bool keys_read_allow_option(struct loader *loader, const struct node *node, UNUSED void *target)
{
    return add_allow(loader, slice_of(node->text), node->place);
}

bool options_parse_allow(struct slice text, struct slice *service, struct host *host,
                         struct error *error)
{
    *host = (struct host){.kind = HOST_OWN_RULES, .place = allow_place};
    text = slice_trim(text);
    *service = take_service_name(&text, options_service);
    return parse_allow(text, host, error);
}

bool loader_add_options(struct loader *loader)
{
    FOR_EACH (secret, loader->bundle->secrets)
        if (!add_secret(loader, slice_of(*secret)))
            return false;
    FOR_EACH (document, loader->bundle->documents) {
        loader->document = document;
        if (!keys_read_last_rules(loader, document->tree.root, loader->policy))
            return false;
    }
    loader->document = NULL;
    FOR_EACH (allow, loader->bundle->allows)
        if (!add_allow(loader, slice_trim(slice_of(*allow)), allow_place))
            return false;
    return true;
}
