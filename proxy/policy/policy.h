/* A policy's rules: plain data, and all of a policy that a worker has. config/ compiles them, and
 * decide.h consults them. They never change, but that a live run's gain hosts (config/widen.h). The
 * rest of what a policy file can say is in sandbox_settings.h and server_settings.h. */
#pragma once

#include "base/endpoint.h"
#include "base/mem.h"
#include "net/route.h"
#include "policy/budget.h"
#include "policy/content_rule.h"
#include "policy/credential.h"
#include "policy/hosts.h"
#include "policy/rule.h"
#include "policy/session_rules.h"
#include "policy/test_request.h"

struct service {
    char *name;
    VEC(struct host) hosts;
    struct rules allow, deny, ask;
    struct rules quiet; /* requests whose refusal is expected, and left out of the summary */
    struct content_rules content;
    struct strings redact; /* keys whose strings are emptied in JSON answers */
    struct budget budgets[BUDGET_KIND_COUNT];
    VEC(struct credential) credentials; /* in order of name */
    bool requires_credential;           /* at least one, although each may be optional */
    bool expects_credential;            /* likewise, but having none is only worth a notice */
    bool allows_foreign_credentials;
    struct strings foreign_headers; /* in which they pass in any case */
    struct credential_places credential_places;
    bool has_own_route;
    bool is_follower; /* made by --secret: it goes by the route of the service that allows */
    const struct route *route; /* `upstream` with the service's own additions; never NULL */
    struct source_location place;
};

/* A verdict that the policy's author expects. */
struct policy_test {
    struct test_request request;
    bool expects_allow, expects_ask;
    const struct session_values *session; /* those of its file's tests */
    struct source_location place;
};

/* What the policy says of a parent proxy. The supervisor adds what the environment says. */
struct proxy_settings {
    char *url;                     /* NULL to go by the environment; empty for none */
    struct secret_source password; /* its name is NULL if there is none */
    struct host_patterns bypass;
    bool resolves;
    struct source_location place, resolves_place;
};

/* The names of `unlisted`, under --learn and under --ask. No service of a policy can have them. */
#define POLICY_LEARNER "(learning)"
#define POLICY_ASKER   "(unlisted)"

/* The service of each --allow that names none. */
#define POLICY_COMMAND_LINE "command-line"

/* The service that has the tunnels of `ssh.hosts`. */
#define POLICY_SSH "ssh-hosts"

struct policy {
    char *name;                     /* or NULL */
    VEC(struct service *) services; /* in order of name */
    struct host_index index;
    struct service *unlisted; /* allows, or asks about, the names that no service lists; or NULL */
    bool is_live;             /* it is a live run's, so somebody can be asked */
    struct session_rules session;
    size_t tenant_width; /* of the patterns that a confined tenant wrote (config/tenant_cost.h) */
    bool is_from_folder; /* it is a tenant of --policy-dir */
    VEC(struct policy_test) tests;
    VEC(struct session_values *) test_sessions;
    VEC(struct source_location) unused_secrets; /* entries of `secrets` that no credential takes */
    VEC(struct route *) routes; /* each distinct route, once; the first is `upstream` alone */
    struct name_servers dns;    /* empty for the system's */
    struct proxy_settings proxy;
    bool has_fixed_placeholders; /* see placeholder_fixed(); a worker is not told */
    struct strings labels;       /* the names of documents, which source locations point to */
    char hash[65];               /* hex SHA-256 of all that it was loaded from */
};

/* Append the path of each file that holds a secret. One for each session keeps its references. */
void policy_list_secret_files(const struct policy *policy, struct strings *files);

void policy_free(struct policy *policy);

static inline void policy_free_at(struct policy **policy)
{
    policy_free(*policy);
}
#define AUTO_POLICY CLEANUP(policy_free_at)
