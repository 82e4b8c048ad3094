#include "supervisor/added_rules.h"

#include "config/bundle.h"
#include "config/conflicts.h"
#include "config/widen.h"
#include "ipc/order.h"
#include "supervisor/control_server.h"

static bool is_tunnel(const char *text)
{
    struct error ignored;
    struct slice service;
    struct host host;
    bool is_valid = options_parse_allow(slice_of(text), &service, &host, &ignored);

    rules_free(&host.allow);
    return is_valid && scheme_is_tunnel(host.endpoint.scheme);
}

/* A rule for one request counts too, since it may be waiting still. */
struct policy *added_rules_try(const struct added_rules *rules, const struct config *config,
                               const char *text, bool is_once, struct error *error)
{
    CLEANUP(bundle_free) struct bundle bundle = {0};

    if (is_once && is_tunnel(text)) {
        error_set(error, "a tunnel cannot be allowed once; allow it for the run");
        return NULL;
    }
    bundle_unpack(&(struct unpacker){.rest = buf_slice(&config->bundle)}, &bundle);

    AUTO_POLICY struct policy *policy = policy_compile(&bundle, error);

    if (!policy)
        return NULL;
    FOR_EACH (rule, *rules)
        if (!policy_widen(policy, rule->text, error))
            return NULL;
    return policy_widen(policy, text, error) && conflicts_check(policy, error) ? STEAL(policy)
                                                                               : NULL;
}

bool added_rules_have(const struct added_rules *rules, const char *text)
{
    for (size_t i = 0; i < rules->in_force; i++)
        if (!rules->items[i].is_once && strcmp(rules->items[i].text, text) == 0)
            return true;
    return false;
}

void added_rules_append(struct added_rules *rules, const char *text, bool is_once, int owner)
{
    VEC_PUSH(*rules, (struct added_rule){mem_strdup(text), is_once, owner});
}

/* A rule for one request ends with its worker, which may have used it. */
bool added_rules_compose(struct added_rules *rules, bool has_started, struct message *order)
{
    while (rules->sent < rules->in_force && rules->items[rules->sent].is_once)
        rules->sent++;
    if (rules->sent == (has_started ? rules->count : rules->in_force))
        return false;

    const struct added_rule *rule = &rules->items[rules->sent++];

    order->type = ORDER_ALLOW;
    pack_number(&order->body, has_started);
    pack_number(&order->body, rule->is_once);
    pack_string(&order->body, rule->text);
    return true;
}

void added_rules_acknowledge(struct added_rules *rules)
{
    if (rules->sent <= rules->in_force)
        return;

    struct added_rule *rule = &rules->items[rules->in_force++];

    control_reply_late(rule->owner, NULL);
    fd_close(&rule->owner);
}

void added_rules_free(struct added_rules *rules)
{
    FOR_EACH (rule, *rules) {
        free(rule->text);
        fd_close(&rule->owner);
    }
    free(rules->items);
}
