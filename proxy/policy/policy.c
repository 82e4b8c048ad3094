#include "policy/policy.h"

static void service_free(struct service *service)
{
    FOR_EACH (host, service->hosts)
        rules_free(&host->allow);
    free(service->hosts.items);
    FOR_EACH (credential, service->credentials)
        credential_clear(credential);
    free(service->credentials.items);
    rules_free(&service->allow);
    rules_free(&service->deny);
    rules_free(&service->ask);
    rules_free(&service->quiet);
    content_rules_free(&service->content);
    strings_free(&service->redact);
    for (size_t i = 0; i < BUDGET_KIND_COUNT; i++)
        free(service->budgets[i].text);
    strings_free(&service->foreign_headers);
    credential_places_free(&service->credential_places);
    free(service->name);
    free(service);
}

void policy_free(struct policy *policy)
{
    if (!policy)
        return;
    host_index_free(&policy->index);
    FOR_EACH (service, policy->services)
        service_free(*service);
    free(policy->services.items);
    if (policy->unlisted)
        service_free(policy->unlisted);
    FOR_EACH (route, policy->routes) {
        route_clear(*route);
        free(*route);
    }
    free(policy->routes.items);
    FOR_EACH (test, policy->tests)
        test_request_free(&test->request);
    free(policy->tests.items);
    FOR_EACH (session, policy->test_sessions)
        free(*session);
    free(policy->test_sessions.items);
    session_rules_free(&policy->session);
    free(policy->unused_secrets.items);
    free(policy->dns.items);
    free(policy->proxy.url);
    free(policy->proxy.password.name);
    free(policy->proxy.bypass.items);
    strings_free(&policy->labels);
    free(policy->name);
    free(policy);
}

void policy_list_secret_files(const struct policy *policy, struct strings *files)
{
    if (source_is_file(&policy->proxy.password))
        strings_add(files, policy->proxy.password.name);
    FOR_EACH (route, policy->routes)
        if ((*route)->client_key)
            strings_add(files, (*route)->client_key);
    FOR_EACH (service, policy->services)
        FOR_EACH (credential, (*service)->credentials)
            FOR_EACH (source, credential->sources)
                if (source_is_file(source) && !strings_contain(files, source->name))
                    strings_add(files, source->name);
}
