/* The `forge` rule, which keeps writes to certain repositories. This is the part that a request's
 * method and path settle; content/forge.c judges what only its query or its body shows. Pure. */
#pragma once

#include "base/mem.h"
#include "policy/request.h"

/* The rule's name in verdicts and in the log. */
#define FORGE_LABEL "forge"

/* How a service's hosts lay out their paths. */
enum forge_type {
    FORGE_GITHUB,
    FORGE_GITHUB_API,
    FORGE_GITHUB_LFS,
    FORGE_GITLAB,
};

struct forge_rule {
    enum forge_type type;
    char *host;                  /* as remotes name it */
    char *api_host;              /* where ids are looked up */
    struct strings repositories; /* OWNER/REPO, with a star for the last part or for both */
    char *advice;                /* where writes may go, and how to name another place */
    bool is_tenants; /* so no option is advised: that would apply to all the other tenants too */
    bool may_ask;    /* about a push, or a pull request, that goes beyond its limits */
};

/* What a request is to a forge. */
struct forge_target {
    enum forge_route {
        FORGE_ROUTE_OTHER,     /* a read, or a write that belongs to no repository */
        FORGE_ROUTE_UNCLEAR,   /* its path could be read in more than one way */
        FORGE_ROUTE_GRAPHQL,   /* its body names the repositories */
        FORGE_ROUTE_STORAGE,   /* an upload to GitHub's LFS store, whose query names one */
        FORGE_ROUTE_REFS,      /* git's first request, before a fetch or a push */
        FORGE_ROUTE_LFS_BATCH, /* before a download or an upload */

        /* The rest write to `repository`. */
        FORGE_ROUTE_PUSH,
        FORGE_ROUTE_DISCUSSION, /* GitLab's issues and merge requests, and their notes */
        FORGE_ROUTE_PULLS,      /* opening a pull request by GitHub's REST API */
        FORGE_ROUTE_WRITE,
    } route;
    struct slice repository;              /* within `path` */
    bool is_id;                           /* it is a number, and not a name */
    const struct session_values *session; /* the request's */
    struct path_reading path;
};

void forge_find_target(const struct forge_rule *rule, const struct request_view *request,
                       struct forge_target *target);

/* NULL, or why the request is refused, which borrows from the rule. */
const char *forge_objection(const struct forge_rule *rule, const struct forge_target *target);

bool forge_permits(const struct forge_rule *rule, struct slice repository,
                   const struct session_values *session);
bool forge_permits_all(const struct forge_rule *rule);

/* Two or more plain names, with slashes between. */
bool forge_is_repository(struct slice text);

/* The same, or OWNER and a star, or two stars. A {session:KEY} stands for one name or more. */
bool forge_is_pattern(struct slice text);

bool forge_is_number(struct slice text);

void forge_rule_free(struct forge_rule *rule);
