#include "policy/warnings.h"

#include "policy/decide.h"
#include "policy/public_suffix.h"
#include "policy/session_reference.h"

#define WARN(warnings, place, ...) \
    VEC_PUSH(*(warnings), (struct warning){place, mem_format(__VA_ARGS__)})

static const struct {
    struct address_range range;
    const char *name;
} sensitive_ranges[] = {
    {{{AF_INET, {127}}, 8}, "this machine's loopback"},
    {{{AF_INET6, {[15] = 1}}, 128}, "this machine's loopback"},
    {{{AF_INET, {169, 254}}, 16}, "link-local addresses, where clouds hand out credentials"},
    {{{AF_INET6, {0xfd, 0x00, 0x0e, 0xc2}}, 32}, "addresses where AWS hands out credentials"},
};

static bool overlap(const struct address_range *a, const struct address_range *b)
{
    return address_in_range(&a->base, b) || address_in_range(&b->base, a);
}

bool range_is_sensitive(const struct address_range *range)
{
    for (size_t i = 0; i < COUNT_OF(sensitive_ranges); i++)
        if (overlap(range, &sensitive_ranges[i].range))
            return true;
    return false;
}

static void check_route(struct warnings *warnings, const struct service *service)
{
    FOR_EACH (range, service->route->allow_addresses)
        for (size_t i = 0; i < COUNT_OF(sensitive_ranges); i++)
            if (overlap(range, &sensitive_ranges[i].range))
                WARN(warnings, service->place, "allow_addresses %s/%u lets '%s' reach %s",
                     address_format(&range->base).text, range->prefix, service->name,
                     sensitive_ranges[i].name);
}

static bool has_literal_brace(const char *text)
{
    for (const char *brace = strchr(text, '{'); brace; brace = strchr(brace + 1, '{'))
        if (!slice_starts(slice_of(brace), S(SESSION_REFERENCE_START)))
            return true;
    return false;
}

static void check_pattern(struct warnings *warnings, const struct rule *rule)
{
    if (has_literal_brace(rule->text) || strstr(rule->text, "/:"))
        WARN(warnings, rule->place,
             "'%s' has no variables: braces and colons match only themselves; for any one "
             "segment, write '*'",
             rule->text);
}

static void check_allow_rule(struct warnings *warnings, const struct service *service,
                             const struct rule *rule)
{
    check_pattern(warnings, rule);
    FOR_EACH (method, rule->methods) {
        if (method_ban(*method))
            WARN(warnings, rule->place, "%s", method_ban(*method));
        else if (!method_is_known(*method))
            WARN(warnings, rule->place, "'%s' is not a known method; for any method, write '*'",
                 *method);
    }
    if (service->credentials.count && !service->deny.count &&
        service->credentials.items->type != CREDENTIAL_POSTGRES &&
        (rule->is_all || strcmp(rule->text, "* /**") == 0))
        WARN(warnings, rule->place,
             "the workload can do all that %s can, which may include making new keys; list the "
             "requests that it needs",
             service->credentials.items->name);
}

static void check_localhost(struct warnings *warnings, const struct host *host)
{
    if (host->endpoint.port == DNS_PORT)
        WARN(warnings, host->place, "no run starts with %s: inside, that port is keymoat's DNS",
             host_format(host).text);
    else if (scheme_is_tunnel(host->endpoint.scheme) && host->endpoint.scheme != SCHEME_POSTGRES)
        WARN(warnings, host->place,
             "%s is not inspected: the workload can do all that the host's server on that port "
             "lets a local program do",
             host_format(host).text);
}

static bool is_loopback_address(const struct hostname *host)
{
    struct address address;

    return address_parse(hostname_slice(host), &address) &&
           address_in_range(&address, &sensitive_ranges[0].range);
}

static void check_host(struct warnings *warnings, const struct host *host)
{
    bool is_localhost = hostname_means_localhost(&host->endpoint.host);

    if (is_localhost)
        check_localhost(warnings, host);
    else if (is_loopback_address(&host->endpoint.host))
        WARN(warnings, host->place,
             "in a run, %s stays inside; only localhost, 127.0.0.1 and [::1] lead to the host",
             host_format(host).text);
    if (host_covers_public_suffix(host))
        WARN(warnings, host->place, "anyone can get a name under %s, and so receive data",
             host->endpoint.host.text);
    if (host->endpoint.scheme == SCHEME_HTTP)
        FOR_EACH (credential, host->service->credentials)
            WARN(warnings, host->place, "%s is sent to %s unencrypted", credential->name,
                 host_format(host).text);
    if (host->endpoint.scheme == SCHEME_TLS && !is_localhost)
        WARN(warnings, host->place,
             "%s is not inspected: the workload can reach any other site that its servers host",
             host_format(host).text);
    FOR_EACH (rule, host->allow)
        check_allow_rule(warnings, host->service, rule);
}

static void check_service(struct warnings *warnings, const struct service *service)
{
    if (service->hosts.count == 0)
        WARN(warnings, service->place, "'%s' has no hosts, so its rules apply to nothing",
             service->name);
    FOR_EACH (host, service->hosts)
        check_host(warnings, host);
    FOR_EACH (rule, service->allow)
        check_allow_rule(warnings, service, rule);
    FOR_EACH (rule, service->deny)
        check_pattern(warnings, rule);
    if ((service->allows_foreign_credentials || service->foreign_headers.count) &&
        service->credentials.count)
        WARN(warnings, service->place,
             "'%s' accepts foreign credentials, so data can leave to a stranger's account",
             service->name);
    check_route(warnings, service);
}

static bool permits(const struct policy *policy, const char *request, struct verdict *verdict)
{
    CLEANUP(test_request_free) struct test_request parsed = {0};
    struct error error;

    if (!test_request_parse(slice_of(request), &parsed, &error))
        return false;
    *verdict = policy_decide_test(policy, &parsed);
    return verdict->allow;
}

static bool forbids_mutation(const struct service_set *listing, const char *name)
{
    FOR_EACH (service, *listing)
        FOR_EACH (rule, (*service)->content)
            if (strcmp(rule->label.text, "graphql /graphql") == 0 &&
                !wildcards_allow(&rule->graphql[OPERATION_MUTATION], slice_of(name)))
                return true;
    return false;
}

/* The OWNER/NAME in a rule such as `GET /repos/acme/app/pulls`, for free(). A star is kept as a
 * literal name, which the rule matches too. */
static char *repository_of(const struct rule *rule)
{
    struct slice rest = slice_of(strstr(rule->text, " /repos/")), owner, name;

    slice_skip(&rest, S(" /repos/"));
    slice_split(&rest, '/', &owner);
    slice_split(&rest, '/', &name);
    return mem_format("%.*s/%.*s", SLICE_ARG(owner.len ? owner : S("*")),
                      SLICE_ARG(name.len ? name : S("*")));
}

static char *find_rest_bypass(const struct policy *policy, const struct rules *allow)
{
    static const char *const routes[][2] = {
        {"POST", "git/refs"},
        {"PATCH", "git/refs/heads/main"},
        {"DELETE", "git/refs/heads/main"},
        {"PUT", "contents/file"},
        {"POST", "merges"},
        {"PUT", "pulls/1/merge"},
        {"POST", "releases"},
    };
    struct verdict verdict = {0};

    FOR_EACH (rule, *allow) {
        AUTO_FREE char *repository = repository_of(rule);

        for (size_t i = 0; i < COUNT_OF(routes); i++) {
            AUTO_FREE char *request =
                mem_format("%s api.github.com/repos/%s/%s", routes[i][0], repository, routes[i][1]);

            /* A `forge` rule would pass the same request for another repository. */
            if (permits(policy, request, &verdict) ||
                (verdict.rule && strcmp(verdict.rule->text, FORGE_LABEL) == 0))
                return STEAL(request);
        }
    }
    return NULL;
}

/* An allowed request to GitHub's API that moves a ref without a git push, for free(); or NULL. */
static char *find_git_bypass(const struct policy *policy)
{
    static const char *const mutations[] = {"createRef",
                                            "updateRef",
                                            "updateRefs",
                                            "deleteRef",
                                            "createCommitOnBranch",
                                            "mergeBranch",
                                            "mergePullRequest",
                                            "enablePullRequestAutoMerge",
                                            "enqueuePullRequest",
                                            "updatePullRequestBranch"};
    struct verdict verdict = {0};
    char *bypass = NULL;

    if (permits(policy, "POST api.github.com/graphql", &verdict))
        for (size_t i = 0; i < COUNT_OF(mutations); i++)
            if (!forbids_mutation(&verdict.listing, mutations[i]))
                return mem_format("the GraphQL mutation %s", mutations[i]);
    FOR_EACH (service, verdict.listing) {
        bypass = bypass ? bypass : find_rest_bypass(policy, &(*service)->allow);
        FOR_EACH (host, (*service)->hosts)
            bypass = bypass ? bypass : find_rest_bypass(policy, &host->allow);
    }
    return bypass;
}

static void check_git_rule(struct warnings *warnings, const struct policy *policy,
                           const struct service *service, const struct content_rule *rule)
{
    FOR_EACH (host, service->hosts) {
        if (strcmp(host->endpoint.host.text, "github.com") != 0)
            continue;

        AUTO_FREE char *bypass = find_git_bypass(policy);

        if (bypass)
            WARN(warnings, rule->label.place, "the workload can move refs round this rule, by %s",
                 bypass);
        return;
    }
}

static void check_tool_rule(struct warnings *warnings, const struct content_rule *rule,
                            const struct tool_rule *limited)
{
    FOR_EACH (name, limited->names)
        FOR_EACH (other, rule->mcp)
            if (!other->arguments.count && wildcards_allow(&other->names, slice_of(name->text)))
                WARN(warnings, limited->place,
                     "these arguments limit nothing, since %s allows %s with any",
                     source_location_format(other->place).text, name->text);
}

static void check_content_rules(struct warnings *warnings, const struct policy *policy,
                                const struct service *service)
{
    FOR_EACH (rule, service->content) {
        if (rule->kind == CONTENT_GIT)
            check_git_rule(warnings, policy, service, rule);
        if (rule->kind == CONTENT_GRAPHQL && !rule->graphql[OPERATION_QUERY].count)
            WARN(warnings, rule->label.place,
                 "this allows no queries; to allow reading, add 'queries: all'");
        if (rule->kind == CONTENT_JSON)
            FOR_EACH (request, rule->requests)
                check_pattern(warnings, request);
        FOR_EACH (tool, rule->mcp)
            if (tool->arguments.count)
                check_tool_rule(warnings, rule, tool);
    }
    if (service->content.body_limit && !service->content.count)
        WARN(warnings, service->place,
             "'body_limit' applies only to content rules, and '%s' has none; to cap uploads, use "
             "'budget'",
             service->name);
}

static bool allows_anything(const struct policy *policy)
{
    FOR_EACH (service, policy->services)
        FOR_EACH (host, (*service)->hosts)
            if (host->allow.count || (*service)->allow.count)
                return true;
    return false;
}

struct warnings policy_warnings(const struct policy *policy)
{
    struct warnings warnings = {0};

    FOR_EACH (service, policy->services) {
        check_service(&warnings, *service);
        check_content_rules(&warnings, policy, *service);
    }
    FOR_EACH (place, policy->unused_secrets)
        WARN(&warnings, *place, "no credential has this variable, so 'secrets' gives it to none");
    if (!allows_anything(policy))
        WARN(&warnings, (struct source_location){0}, "the policy allows nothing");
    return warnings;
}

void warnings_free(struct warnings *warnings)
{
    FOR_EACH (warning, *warnings)
        free(warning->text);
    free(warnings->items);
    *warnings = (struct warnings){0};
}
