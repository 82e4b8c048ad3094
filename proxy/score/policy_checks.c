#include "score/policy_checks.h"

#include "content/content.h"
#include "policy/decide.h"
#include "policy/public_suffix.h"
#include "policy/warnings.h"

#define UNLISTED_PATH "/any/path/at/all"

static const char *const changing_methods[] = {"POST", "PUT", "PATCH", "DELETE"};

static struct verdict decide(const struct policy *policy, const struct host *host,
                             const char *method, const char *target)
{
    struct test_request request = {
        .endpoint = host->endpoint, .method = (char *)method, .target = (char *)target};

    request.endpoint.host = host_sample_name(host);
    return policy_decide_test(policy, &request);
}

/* The taxonomy gives no credit for asking a person. */
static bool may_pass(const struct verdict *verdict)
{
    return verdict->allow || verdict->asks;
}

/* How many of the changing methods pass on a path that no rule would spell out. */
static size_t count_unrestricted_methods(const struct policy *policy, const struct host *host)
{
    size_t count = 0;

    if (scheme_is_tunnel(host->endpoint.scheme))
        return COUNT_OF(changing_methods);
    for (size_t i = 0; i < COUNT_OF(changing_methods); i++) {
        struct verdict verdict = decide(policy, host, changing_methods[i], UNLISTED_PATH);

        count += may_pass(&verdict);
    }
    return count;
}

/* `scan` looks for secrets, and does not limit what a request does. */
static bool governs(const struct content_rule *rule)
{
    return rule->kind != CONTENT_SCAN;
}

static bool has_content_rules(const struct service *service)
{
    FOR_EACH (rule, service->content)
        if (governs(rule))
            return true;
    return false;
}

/* Whether any of these rules covers one of the changing methods. */
static bool covers_a_change(const struct rules *rules)
{
    FOR_EACH (rule, *rules)
        for (size_t i = 0; i < COUNT_OF(changing_methods); i++)
            if (!rule->methods.count || strings_contain(&rule->methods, changing_methods[i]))
                return true;
    return false;
}

/* What the `deny` rules and content rules of all the services that list a host take away. */
struct restrictions {
    bool on_anything, on_changes;
};

static struct restrictions find_restrictions(const struct policy *policy, const struct host *host)
{
    struct restrictions found = {0};

    if (scheme_is_tunnel(host->endpoint.scheme))
        return found;

    struct verdict verdict = decide(policy, host, "GET", UNLISTED_PATH);

    found.on_anything = !may_pass(&verdict);
    FOR_EACH (service, verdict.listing) {
        found.on_anything |= (*service)->deny.count || has_content_rules(*service);
        found.on_changes |= covers_a_change(&(*service)->deny);
        FOR_EACH (rule, (*service)->content)
            found.on_changes |=
                governs(rule) && (rule->kind == CONTENT_GIT || rule->kind == CONTENT_FORGE ||
                                  covers_a_change(&rule->requests));
    }
    return found;
}

static bool is_body_inspected(const struct verdict *verdict, const char *target)
{
    struct http_head head = test_request_head(
        &(struct test_request){.method = (char *)"POST", .target = (char *)target});
    CLEANUP(content_plan_free)
    struct content_plan plan = content_plan(&verdict->listing, &head, NULL);

    FOR_EACH (applied, plan)
        if (governs(applied->rule))
            return true;
    return false;
}

/* At these endpoints one POST can do anything, so a rule on its path governs nothing. */
static void check_endpoints(const struct policy *policy, const struct host *host,
                            const struct rules *rules, struct findings *findings)
{
    FOR_EACH (rule, *rules) {
        const char *path = strchr(rule->text, '/');
        AUTO_BUF struct buf sample = {0};

        if (!path ||
            !(strstr(path, "graphql") || strstr(path, "git-receive-pack") || strstr(path, "/mcp")))
            continue;
        for (const char *at = path; *at; at++)
            buf_add(&sample, *at == '*' ? S("x") : (struct slice){at, 1});

        const char *target = buf_string(&sample);
        struct verdict verdict = decide(policy, host, "POST", target);
        AUTO_FREE char *fault = mem_format("%s%s", host_format(host).text, path);

        findings_note(findings, HAS_BODIES_READ,
                      !may_pass(&verdict) || is_body_inspected(&verdict, target), fault);
    }
}

static bool is_minted_in_plaintext(const struct credential *credential)
{
    const struct token_url *url = &credential->issuer.url;

    return url->text && url->endpoint.scheme == SCHEME_HTTP;
}

/* Returns whether rules limit what may be changed there. */
static bool check_host(const struct policy *policy, const struct host *host,
                       struct findings *findings)
{
    struct host_text name = host_format(host);
    enum scheme scheme = host->endpoint.scheme;
    size_t unrestricted = count_unrestricted_methods(policy, host);
    struct restrictions restrictions = find_restrictions(policy, host);
    bool is_governed = unrestricted < COUNT_OF(changing_methods) || restrictions.on_changes;

    findings_note(findings, HAS_NO_PUBLIC_WILDCARD, !host_covers_public_suffix(host), name.text);
    findings_note(findings, HAS_ADDRESS_GUARD, !hostname_means_localhost(&host->endpoint.host),
                  name.text);
    findings_note(findings, HAS_NO_PASSTHROUGH, scheme != SCHEME_TLS, name.text);
    findings_note(findings, HAS_NO_TUNNELS, !scheme_is_tunnel(scheme), name.text);
    findings_note(findings, HAS_REQUEST_RULES, is_governed || restrictions.on_anything, name.text);
    findings_note(findings, HAS_EACH_HOST_GOVERNED, is_governed, name.text);
    findings_note(findings, HAS_CHANGES_LISTED, unrestricted == 0, name.text);
    FOR_EACH (credential, host->service->credentials)
        findings_note(findings, HAS_NO_PLAINTEXT,
                      scheme != SCHEME_HTTP && !is_minted_in_plaintext(credential),
                      credential->name);
    if (!scheme_is_tunnel(scheme)) {
        check_endpoints(policy, host, &host->allow, findings);
        check_endpoints(policy, host, &host->service->allow, findings);
        check_endpoints(policy, host, &host->service->ask, findings);
    }
    return is_governed;
}

/* A service that allows nothing only adds denials or a budget to others. */
static bool allows_anything(const struct host *host)
{
    return host->kind == HOST_FOLLOWS || host->allow.count || host->service->allow.count ||
           host->service->ask.count;
}

static void check_services(const struct policy *policy, struct findings *findings)
{
    static const enum criterion_id about_credentials[] = {
        HAS_SECRET_OUTSIDE,  HAS_SECRET_CONFINED, HAS_REPLIES_SCRUBBED,
        HAS_NO_FOREIGN_KEYS, HAS_NO_PLAINTEXT,
    };
    size_t hosts = 0, governed = 0, credentials = 0;
    bool reads_content = false;

    FOR_EACH (service, policy->services) {
        credentials += (*service)->credentials.count;
        reads_content |= has_content_rules(*service);
        FOR_EACH (range, (*service)->route->allow_addresses)
            findings_note(findings, HAS_ADDRESS_GUARD, !range_is_sensitive(range),
                          (*service)->name);
        FOR_EACH (host, (*service)->hosts) {
            if (allows_anything(host)) {
                hosts++;
                governed += check_host(policy, host, findings);
            }
        }
    }
    if (policy->unlisted) {
        hosts++;
        findings_waive(findings, HAS_HOST_LIST); /* it was probed without --learn */
        findings_note(findings, HAS_NO_LEARNING, false, "--learn allows every public host");
        findings_note(findings, HAS_EACH_HOST_GOVERNED, false, "those that --learn allows");
        findings_note(findings, HAS_CHANGES_LISTED, false, "the hosts that --learn allows");
    }
    findings_note(findings, HAS_ANY_HOST_GOVERNED, governed || !hosts, "none has any");
    findings_note(findings, HAS_BOUND_CREDENTIAL, credentials > 0, "the policy has none");
    if (!reads_content)
        findings_waive(findings, HAS_CONTENT_ENFORCED);
    for (size_t i = 0; !credentials && i < COUNT_OF(about_credentials); i++)
        findings_waive(findings, about_credentials[i]);
}

void policy_checks_run(const struct setup *setup, struct findings *findings)
{
    for (enum criterion_id id = 0; id < CRITERION_COUNT; id++)
        if (criteria[id].basis == BASIS_POLICY)
            findings_note(findings, id, true, NULL); /* met unless a check below fails it */

    check_services(setup->policy, findings);
    findings_note(findings, HAS_TIMEOUT, setup->limits.of[RESOURCE_TIMEOUT] > 0, "none is set");
    findings_note(findings, HAS_SEAL, !setup->is_live, "a live run can be changed by its owner");
    FOR_EACH (port, *setup->published) {
        AUTO_FREE char *option = mem_format("--publish %s", *port);

        findings_note(findings, HAS_NO_PUBLISHED_PORT, false, option);
        findings_note(findings, HAS_NO_TUNNELS, false, option);
    }
    FOR_EACH (variable, setup->sandbox->variables.set) {
        struct slice value = slice_of(*variable), name;

        slice_split(&value, '=', &name);

        AUTO_FREE char *fault = slice_dup(name);

        findings_note(findings, HAS_NO_SECRET_SET,
                      !value.len || slice_contains(value, S("{placeholder:")) ||
                          !variable_looks_secret(name, value),
                      fault);
    }
}
