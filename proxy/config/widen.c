#include "config/widen.h"

#include "base/escape.h"
#include "policy/session_reference.h"

static struct service *find_service(struct policy *policy, struct slice name, struct error *error)
{
    struct nearest nearest = {.word = name};
    bool is_unnamed = slice_equal(name, S(POLICY_COMMAND_LINE));

    FOR_EACH (service, policy->services) {
        nearest_offer(&nearest, (*service)->name);
        if (!slice_equal(slice_of((*service)->name), name))
            continue;
        if (!is_unnamed || !(*service)->place.line)
            return *service;
        source_location_error((*service)->place, error,
                              "the name '" POLICY_COMMAND_LINE
                              "' is kept for --allow; choose another");
        return NULL;
    }
    if (is_unnamed) {
        struct service *service = NEW(struct service);

        *service = (struct service){
            .name = slice_dup(name), .route = policy->routes.items[0], .place.file = "--allow"};
        VEC_PUSH(policy->services, service);
        return service;
    }
    error_set(error, "the run has no service '%.*s'", EXCERPT_ARG(name));
    if (nearest.best)
        error_set(error, "%s; did you mean '%s'?", error->text, nearest.best);
    return NULL;
}

/* Returns the service that `host` is for. Free its rules if that is NULL too. */
static struct service *read_rule(struct policy *policy, const char *rule, struct host *host,
                                 struct error *error)
{
    struct slice name;
    struct service *service = options_parse_allow(slice_of(rule), &name, host, error)
                                  ? find_service(policy, name, error)
                                  : NULL;

    if (service && session_is_referred_to(slice_of(rule))) {
        error_set(error, "a run has no session, so its rules cannot have {session:KEY}");
        return NULL;
    }
    host->service = service;
    host->is_added = slice_equal(name, S(POLICY_COMMAND_LINE));
    return service;
}

/* The service's hosts may move, and only the index points to them. */
bool policy_widen(struct policy *policy, const char *rule, struct error *error)
{
    struct host added;
    struct service *owner = read_rule(policy, rule, &added, error);

    if (!owner) {
        rules_free(&added.allow);
        return false;
    }
    host_index_free(&policy->index);
    VEC_PUSH(owner->hosts, added);
    FOR_EACH (service, policy->services)
        FOR_EACH (host, (*service)->hosts)
            host_index_add(&policy->index, host);
    return true;
}

struct host *policy_make_pass(struct policy *policy, const char *rule, struct error *error)
{
    struct host *pass = NEW(struct host);

    if (read_rule(policy, rule, pass, error))
        return pass;
    pass_free(pass);
    return NULL;
}

void pass_free(struct host *pass)
{
    if (pass)
        rules_free(&pass->allow);
    free(pass);
}
