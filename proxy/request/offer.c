#include "request/offer.h"

#include "request/withhold.h"

struct offer {
    struct worker_context *worker;
    struct test_request request;
    char *rule;  /* the narrowest that would allow it */
    char *topic; /* what a no is about: an unlisted host, or one request to a listed one */
    struct counters_entry *counted; /* or NULL */
    struct monitor_call call;
    LIST_ENTRY(offer) link;
};

static void offer_end(struct offer *offer)
{
    monitor_call_cancel(&offer->call);
    LIST_REMOVE(offer, link);
    test_request_free(&offer->request);
    free(offer->rule);
    free(offer->topic);
    free(offer);
}

/* The body may end `each`. */
#define FOR_EACH_OFFER(each, worker)                                     \
    for (struct offer *each = LIST_FIRST(&(worker)->offers), *following; \
         (each) && (following = LIST_NEXT(each, link), true); (each) = following)

static void decline(struct worker_context *worker, char *topic)
{
    FOR_EACH_OFFER (offer, worker)
        if (strcmp(offer->topic, topic) == 0)
            offer_end(offer);
    VEC_PUSH(worker->declined, topic);
}

static void on_answer(struct monitor_call *call, bool granted, struct slice answer)
{
    struct offer *offer = CONTAINER_OF(call, struct offer, call);

    if (granted && slice_starts(answer, S("no\n")))
        decline(offer->worker, mem_strdup(offer->topic));
    else
        offer_end(offer);
}

/* `head` is NULL for the whole host. For free(). */
static char *rule_for(const struct transaction *transaction, const struct http_head *head)
{
    AUTO_BUF struct buf rule = {0};

    policy_add_allow_hint(&rule, transaction->decision.allow_within,
                          &transaction->decision.endpoint, head);
    return slice_dup(buf_slice(&rule));
}

static bool only_reads(const struct transaction *transaction)
{
    return transaction->request && method_is_read(transaction->request->method) &&
           !transaction->decision.added_methods.list[0];
}

void offer_write_rules(struct json_writer *json, const struct transaction *transaction)
{
    const struct service *within = transaction->decision.allow_within;
    AUTO_FREE char *request = rule_for(transaction, transaction->request);
    AUTO_FREE char *host = rule_for(transaction, NULL);
    AUTO_BUF struct buf reads = {0};

    if (transaction->withholds_path)
        return;
    buf_format(&reads, "%s%sGET ", within ? within->name : "", within ? ": " : "");
    endpoint_add_text(&reads, &transaction->decision.endpoint);
    if (transaction->request)
        json_write_string(json, "allow_request", request);
    if (only_reads(transaction))
        json_write_text(json, "allow_reads", buf_slice(&reads));
    json_write_string(json, "allow_host", host);
    if (within && (within->credentials.count || within->route->client_cert))
        json_write_string(json, "credential_of", within->name);
}

static void send_offer(struct offer *offer, const struct transaction *transaction,
                       enum reason reason)
{
    struct worker_context *worker = offer->worker;
    AUTO_BUF struct buf body = {0}, request = {0};
    struct json_writer json = {.out = &body};

    endpoint_add_text(&body, &offer->request.endpoint);
    buf_add_byte(&body, '\n');
    withhold_add_request(&request, transaction);
    json_begin_object(&json, NULL);
    json_write_text(&json, "request", buf_slice(&request));
    json_write_string(&json, "denied", reason_info(reason)->name);
    offer_write_rules(&json, transaction);
    json_end_object(&json);
    offer->call.answered = on_answer;
    monitor_call_send(&offer->call, &worker->loop, worker->tenants.monitor_fd, MONITOR_CALL_OFFER,
                      buf_slice(&body), OFFER_MS);
}

static bool is_offered(const struct worker_context *worker, const char *rule)
{
    FOR_EACH_OFFER (offer, worker)
        if (strcmp(offer->rule, rule) == 0)
            return true;
    return false;
}

/* The oldest go, so that one busy host leaves room for the others. */
static void make_room(struct worker_context *worker, const struct hostname *host)
{
    size_t count = 0, alike = 0;

    FOR_EACH_OFFER (offer, worker)
        if ((hostname_equal(&offer->request.endpoint.host, host) &&
             ++alike >= OFFERS_PER_HOST_MAX) ||
            ++count >= OFFERS_MAX)
            offer_end(offer);
}

static struct test_request copy_request(const struct transaction *transaction)
{
    const struct decision *decision = &transaction->decision;
    const struct http_head *head = transaction->request;
    struct test_request request = {.endpoint = decision->endpoint};

    if (head) {
        request.method = slice_dup(head->method);
        request.target = slice_dup(http_target_path(head->target));
        request.added_methods =
            decision->added_methods.list[0] ? mem_strdup(decision->added_methods.list) : NULL;
    }
    return request;
}

void offer_make(const struct transaction *transaction, enum reason reason,
                struct counters_entry *counted)
{
    struct worker_context *worker = transaction->worker;
    const struct decision *decision = &transaction->decision;

    if (!decision_lacks_rule(decision) || transaction->withholds_path || worker->loop.stopping ||
        (decision->allow ? !transaction->approval.went_unanswered : reason != decision->reason))
        return;

    AUTO_FREE char *rule = rule_for(transaction, transaction->request);
    AUTO_FREE char *topic =
        decision->listing.count ? mem_strdup(rule) : rule_for(transaction, NULL);

    if (!*rule || is_offered(worker, rule) || strings_contain(&worker->declined, topic))
        return;
    make_room(worker, &decision->endpoint.host);

    struct offer *offer = NEW(struct offer);

    *offer = (struct offer){worker, copy_request(transaction), STEAL(rule), STEAL(topic),
                            .counted = counted};
    LIST_INSERT_HEAD(&worker->offers, offer, link);
    send_offer(offer, transaction, reason);
}

static bool is_last_of_its_line(const struct offer *offer)
{
    FOR_EACH_OFFER (other, offer->worker)
        if (other != offer && other->counted == offer->counted)
            return false;
    return true;
}

void offers_withdraw(struct worker_context *worker, const struct policy *policy)
{
    FOR_EACH_OFFER (offer, worker) {
        if (policy && !policy_decide_test(policy, &offer->request).allow)
            continue;
        if (policy && offer->counted && is_last_of_its_line(offer))
            counters_settle(offer->counted);
        offer_end(offer);
    }
}
