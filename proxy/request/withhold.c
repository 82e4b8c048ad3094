#include "request/withhold.h"

#include "creds/token_location.h"

/* A client whose token has been revoked has no tenant, but may still know that tenant's secrets. */
static const struct active_tenant *tenant_of(const struct transaction *transaction)
{
    if (transaction->confirmed_by)
        return transaction->confirmed_by;
    if (transaction->active)
        return transaction->active;
    return active_tenants_find(&transaction->worker->tenants, transaction->caller.policy);
}

struct bound_secrets *transaction_secrets(const struct transaction *transaction)
{
    static struct bound_secrets none = {.users = 1};
    const struct active_tenant *active = tenant_of(transaction);
    const struct session_secrets *own = transaction_session_secrets(transaction);

    if (own)
        return bound_secrets_of(own->keyring);
    return active ? bound_secrets_of(active->tenant->keyring) : &none;
}

/* A name that the policy spells out is the user's own text, even if a short secret is like it. */
static bool host_has_secret(const struct active_tenant *active, const struct bound_secrets *secrets,
                            const struct hostname *host)
{
    return bound_secrets_occur_in(secrets, hostname_slice(host)) &&
           !policy_lists_exact_host(active->tenant->policy, host);
}

static struct hostname withheld_host(void)
{
    return (struct hostname){.text = HOST_WITHHELD, .len = sizeof(HOST_WITHHELD) - 1};
}

struct hostname withhold_host(const struct active_tenant *active, const struct hostname *host)
{
    return active && host_has_secret(active, bound_secrets_of(active->tenant->keyring), host)
               ? withheld_host()
               : *host;
}

/* A header can add any word as a method. */
static bool is_in_methods_or_path(const struct transaction *transaction)
{
    const struct bound_secrets *secrets = transaction_secrets(transaction);

    return transaction->withholds_method ||
           bound_secrets_occur_in(secrets, slice_of(transaction->decision.added_methods.list)) ||
           bound_secrets_occur_in(secrets, http_target_path(transaction->request->target));
}

void withhold_mark(struct transaction *transaction)
{
    const struct bound_secrets *secrets = transaction_secrets(transaction);
    const struct http_head *request = transaction->request;

    if (!secrets->binding_count)
        return;
    transaction->withholds_host |=
        host_has_secret(tenant_of(transaction), secrets, &transaction->decision.endpoint.host);
    if (request) {
        transaction->withholds_method |= bound_secrets_occur_in(secrets, request->method);
        transaction->withholds_path |= is_in_methods_or_path(transaction);
    }
    transaction->withholds_path |= transaction->withholds_host;
}

struct endpoint withhold_endpoint(const struct transaction *transaction,
                                  const struct endpoint *endpoint)
{
    struct endpoint shown = *endpoint;

    if (transaction->withholds_host)
        shown.host = withheld_host();
    return shown;
}

struct slice withhold_method(const struct transaction *transaction)
{
    return transaction->withholds_method ? S(METHOD_WITHHELD) : transaction->request->method;
}

struct slice withhold_added_methods(const struct transaction *transaction,
                                    const struct added_methods *added)
{
    struct slice list = slice_of(added->list);

    return bound_secrets_occur_in(transaction_secrets(transaction), list) ? S(METHOD_WITHHELD)
                                                                          : list;
}

void withhold_in_verdict(const struct bound_secrets *secrets, struct slice body,
                         const struct content_verdict *verdict)
{
    const struct buf *texts[] = {&verdict->subject, &verdict->detail, &verdict->question};

    for (size_t i = 0; i < COUNT_OF(texts); i++)
        if (buf_len(texts[i]))
            bound_secrets_blank_excerpts(secrets, body, texts[i]->data + texts[i]->start,
                                         buf_len(texts[i]));
}

void withhold_add_request(struct buf *out, const struct transaction *transaction)
{
    struct endpoint endpoint = withhold_endpoint(transaction, &transaction->decision.endpoint);

    if (!transaction->request) {
        endpoint_add_text(out, &endpoint);
        return;
    }

    struct slice query = token_location_query(transaction->request->target);

    if (transaction->withholds_host || is_in_methods_or_path(transaction)) {
        buf_format(out, "%.*s ", SLICE_ARG(withhold_method(transaction)));
        endpoint_add_text(out, &endpoint);
        buf_add(out, S(PATH_WITHHELD));
    } else {
        policy_add_allow_hint(out, NULL, &endpoint, transaction->request);
    }
    if (bound_secrets_occur_in(transaction_secrets(transaction), query))
        buf_add(out, S("?[withheld]"));
    else if (query.len)
        buf_format(out, "?%.*s", SLICE_ARG(query));
}
