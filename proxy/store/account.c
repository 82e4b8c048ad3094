#include "store/account.h"

#include <inttypes.h>
#include <sys/param.h>

#include "base/siphash.h"

/* Ids are stored, so this key never changes. */
static uint64_t hash(struct slice text)
{
    static const struct siphash_key key = {"keymoat account"};

    return siphash(&key, text);
}

static uint64_t keep_ms(const struct budget *budget, const struct client_info *caller)
{
    uint64_t window_ms = budget->period_ms + budget_slot_ms(budget);

    if (!budget->is_per_client || !caller->pass.id[0])
        return window_ms ? window_ms : BUDGET_IDLE_MS;

    time_t left_s = caller->pass.expiry - time(NULL) + 1;
    uint64_t token_ms = (uint64_t)MIN(MAX(left_s, 1), (time_t)(BUDGET_IDLE_MS / 1000)) * 1000;

    /* A client that is named after its token can never come back with another. */
    if (strcmp(caller->client, caller->pass.id) == 0)
        return window_ms ? MIN(window_ms, token_ms) : token_ms;
    return window_ms ? window_ms : token_ms + BUDGET_RENEWAL_MS;
}

struct debit debit_prepare(const char *policy_name, const struct service *service,
                           enum budget_kind kind, const struct client_info *caller)
{
    const struct budget *budget = &service->budgets[kind];
    struct client_key client = {""};

    if (budget->is_per_client)
        client_key_of(caller, &client);

    /* The policy's name is in the key too, since two names can have the same short hash. */
    AUTO_FREE char *name = mem_format("%d %" PRIu64 " %s %s %s", kind, budget->period_ms,
                                      client.text, service->name, policy_name);

    return (struct debit){
        .id = {hash(slice_of(name)) | UINT64_C(1) << 63, (uint32_t)hash(slice_of(policy_name))},
        .budget = {.amount = budget->amount, .period_ms = budget->period_ms},
        .keep_ms = keep_ms(budget, caller),
        .service = service,
        .kind = kind,
    };
}
