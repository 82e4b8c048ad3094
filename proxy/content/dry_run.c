#include "content/dry_run.h"

#include "content/body.h"
#include "net/public_address.h"
#include "policy/form_scan.h"

const struct unseen_info *unseen_info(enum unseen unseen)
{
    static const struct unseen_info infos[UNSEEN_COUNT] = {
        [UNSEEN_REQUESTS] = {"requests", "it is no tunnel, so each request in it is judged"},
        [UNSEEN_BODY] = {"body", "a content rule judges what it says"},
        [UNSEEN_LOOKUP] = {"lookup", "the forge is asked about an id or its default branch"},
        [UNSEEN_METHODS] = {"methods", "it could add a method, as a form's _method does"},
        [UNSEEN_CREDENTIAL] =
            {"credential", "a misplaced placeholder, a stranger's key or a real secret is refused"},
        [UNSEEN_LOGIN] = {"login", "it must have a credential's user, database and placeholder"},
        [UNSEEN_ENCODING] = {"encoding", "a body that cannot be searched for secrets is refused"},
        [UNSEEN_BUDGET] = {"budget", "the budget may be spent"},
        [UNSEEN_ADDRESS] = {"address", "a lookup may give an address that is not allowed"},
    };

    return &infos[unseen];
}

static bool may_pass(const struct dry_run *run)
{
    return run->verdict.allow || run->verdict.asks;
}

static void overrule(struct dry_run *run, const struct failure *failure,
                     const struct service *service, const struct rule *rule)
{
    struct added_methods added = run->verdict.added_methods;

    run->verdict = (struct verdict){.reason = failure->reason,
                                    .detail = failure->detail,
                                    .service = service,
                                    .rule = rule,
                                    .added_methods = added};
    run->unseen = (struct unseen_set){0};
}

static struct verdict decide_as(const struct policy *policy, struct endpoint endpoint,
                                enum scheme scheme)
{
    endpoint.scheme = scheme;
    return policy_decide_tunnel(policy, &endpoint);
}

/* As in frontend/detect_protocol.c, a tcp:// host takes whatever is spoken, a postgres:// host is
 * spoken to as such, and a tls:// host takes any TLS. Returns whether one of them takes this
 * connection. */
static bool try_tunnels(struct dry_run *run, const struct policy *policy,
                        const struct endpoint *endpoint)
{
    run->verdict = decide_as(policy, *endpoint, SCHEME_TCP);
    if (!run->verdict.allow && scheme_goes_by_address(endpoint->scheme)) {
        run->verdict = decide_as(policy, *endpoint, SCHEME_POSTGRES);
        run->unseen.has[UNSEEN_LOGIN] = run->verdict.allow;
    }
    if (!run->verdict.allow && (endpoint->scheme == SCHEME_HTTPS || endpoint->scheme == SCHEME_TLS))
        run->verdict = decide_as(policy, *endpoint, SCHEME_TLS);
    return run->verdict.allow;
}

/* Whether a connection that is refused as a whole might speak something that is listed. */
static bool is_listed_within(const struct policy *policy, const struct endpoint *endpoint)
{
    if (endpoint->scheme != SCHEME_TCP)
        return decide_as(policy, *endpoint, SCHEME_HTTPS).listing.count;
    return decide_as(policy, *endpoint, SCHEME_TLS).listing.count ||
           decide_as(policy, *endpoint, SCHEME_HTTPS).listing.count ||
           decide_as(policy, *endpoint, SCHEME_HTTP).listing.count;
}

/* Whether the rules might treat the same path otherwise under a further method. */
static bool do_methods_matter(const struct dry_run *run, const struct http_head *head)
{
    const struct verdict *verdict = &run->verdict;
    struct request_view view;

    if (!verdict->rule || verdict->rule->methods.count ||
        request_view_init(&view, head).reason != REASON_NONE)
        return true;
    view.session = run->session;
    FOR_EACH (service, verdict->listing) {
        if (rules_find_denying_path(&(*service)->deny, &view) ||
            rules_find_denying_path(&(*service)->ask, &view))
            return true;
        FOR_EACH (rule, (*service)->content)
            if (rule->kind == CONTENT_FORGE || rules_find_denying_path(&rule->requests, &view))
                return true;
    }
    return false;
}

/* A placeholder can be misplaced on any host, and not only on one that has a credential. */
static bool has_credentials(const struct policy *policy)
{
    FOR_EACH (service, policy->services)
        if ((*service)->credentials.count)
            return true;
    return false;
}

bool dry_run_knows_key_places(const struct service *service)
{
    const struct credential_places *places = &service->credential_places;

    return service->credentials.count || places->headers.count || places->query.count ||
           places->cookies.count || places->subprotocols.count;
}

static bool may_refuse_keys(const struct policy *policy, const struct service_set *listing)
{
    FOR_EACH (service, *listing)
        if (dry_run_knows_key_places(*service))
            return true;
    return has_credentials(policy);
}

static bool has_forge_rule(const struct content_plan *plan)
{
    FOR_EACH (applied, *plan)
        if (applied->rule->kind == CONTENT_FORGE)
            return true;
    return false;
}

static bool has_budget(const struct service_set *listing)
{
    FOR_EACH (service, *listing)
        for (enum budget_kind kind = 0; kind < BUDGET_KIND_COUNT; kind++)
            if ((*service)->budgets[kind].text)
                return true;
    return false;
}

static bool has_ask_rules(const struct service_set *listing)
{
    FOR_EACH (service, *listing)
        if ((*service)->ask.count)
            return true;
    return false;
}

/* As in net/dial.c. An address that is spelled out needs no lookup. A public one is still in doubt,
 * since it could be this machine's own. */
static void judge_address(struct dry_run *run, struct endpoint target)
{
    const struct route *route = run->verdict.router->route;
    bool is_redirected = route_redirect(route, &target);
    struct slice host = hostname_slice(&target.host);
    struct address address;

    if (!is_redirected && hostname_means_localhost(&target.host)) {
        run->is_on_loopback = true;
        return;
    }
    if (!address_parse(host, &address)) {
        run->unseen.has[UNSEEN_ADDRESS] = !(is_redirected && slice_equal(host, S("localhost")));
        return;
    }

    const char *kind = public_address_classify(&address);

    if (address_in_ranges(&address, &route->allow_addresses) || (kind && is_redirected))
        return;
    if (!kind || run->verdict.asks) {
        run->unseen.has[UNSEEN_ADDRESS] = true;
        return;
    }

    /* Under an added method, a person could be asked before the address is refused. */
    bool may_ask = run->unseen.has[UNSEEN_METHODS] && has_ask_rules(&run->verdict.listing);

    overrule(run, FAILURE(REASON_PRIVATE_ADDRESS, kind), NULL, NULL);
    run->unseen.has[UNSEEN_METHODS] = may_ask;
}

static void judge_head(struct dry_run *run, const struct policy *policy,
                       const struct endpoint *endpoint, const struct http_head *head)
{
    bool *unseen = run->unseen.has;

    run->is_tunnelled = try_tunnels(run, policy, endpoint);
    if (!run->is_tunnelled && head) {
        run->verdict = policy_decide_with(policy, run->session, NULL, endpoint, head);
    } else if (!run->is_tunnelled) {
        run->verdict = policy_decide_tunnel(policy, endpoint);
        unseen[UNSEEN_REQUESTS] = is_listed_within(policy, endpoint);
    }
    if (!may_pass(run))
        return;
    unseen[UNSEEN_BUDGET] = has_budget(&run->verdict.listing);
    if (run->is_tunnelled || !head)
        return;
    run->plan = content_plan(&run->verdict.listing, head, run->session);
    unseen[UNSEEN_BODY] = run->plan.count;
    unseen[UNSEEN_LOOKUP] = has_forge_rule(&run->plan);
    unseen[UNSEEN_METHODS] = do_methods_matter(run, head);
    unseen[UNSEEN_CREDENTIAL] = may_refuse_keys(policy, &run->verdict.listing);
    unseen[UNSEEN_ENCODING] =
        head->body != HTTP_BODY_NONE && !run->plan.needs_whole_body && has_credentials(policy);
}

void dry_run_head(struct dry_run *run, const struct policy *policy,
                  const struct session_values *session, const struct endpoint *endpoint,
                  const struct http_head *head)
{
    *run = (struct dry_run){.session = session};
    judge_head(run, policy, endpoint, head);
    if (may_pass(run))
        judge_address(run, *endpoint);
}

static void refuse_unread(struct dry_run *run, const struct failure *failure)
{
    overrule(run, failure, run->plan.items[0].service, &run->plan.items[0].rule->label);
}

static void judge_content(struct dry_run *run, const struct content_request *request)
{
    struct content_verdict *content = &run->content;

    content_judge(&run->plan, request, content);
    run->unseen.has[UNSEEN_BODY] = false;
    run->unseen.has[UNSEEN_LOOKUP] = content->lookups.count;
    if (content->reason != REASON_NONE && !content->lookups.count)
        overrule(run, FAILURE(content->reason, buf_string(&content->detail)), content->by.service,
                 &content->by.rule->label);
}

static void judge_body(struct dry_run *run, const struct http_head *head, struct slice bytes)
{
    struct content_request request = {.head = head};
    CLEANUP(body_free) struct body body = {0};

    if (!may_pass(run) || !run->plan.count)
        return;
    body_open(&body, &run->plan, head);
    body_advance(&body, bytes);
    body_end(&body);
    if (body.state == BODY_REFUSED) {
        refuse_unread(run, &body.failure);
        return;
    }
    body_lend(&body, &request);
    judge_content(run, &request);
}

/* As in request/inspect_messages.c. */
static void judge_message(struct dry_run *run, struct slice target,
                          const struct dry_run_body *message)
{
    struct http_field type = {S("Content-Type"), S("application/json"), false};
    const struct http_head head = {.method = S("POST"), .target = target, .fields = {&type, 1}};

    if (!may_pass(run) || !run->plan.count)
        return;
    if (!message)
        run->unseen.has[UNSEEN_BODY] = true;
    else if (message->bytes.len > run->plan.body_limit)
        refuse_unread(run, FAILURE(REASON_BODY_TOO_LARGE, NULL));
    else
        judge_content(run, &(struct content_request){.head = &head,
                                                     .kind = CONTENT_TEXT_MESSAGE,
                                                     .body = message->bytes});
}

/* As in request/body_methods.c, a form that cannot be read passes only if any method would. */
static bool may_pass_unread(const struct dry_run *run, const struct policy *policy,
                            const struct endpoint *endpoint, struct http_head head)
{
    static const struct slice methods[] = {S_INIT("GET"), S_INIT("PUT"), S_INIT("PATCH"),
                                           S_INIT("DELETE")};

    for (size_t i = 0; i < COUNT_OF(methods); i++) {
        head.form_methods = methods[i];

        struct verdict verdict = policy_decide_with(policy, run->session, NULL, endpoint, &head);

        if (!verdict.allow)
            return false;

        CLEANUP(content_plan_free)
        struct content_plan plan = content_plan(&verdict.listing, &head, run->session);

        if (plan.count > run->plan.count)
            return false;
    }
    return true;
}

/* Returns whether it names a method so late that a run may have sent the head by then. */
static bool scan_form(struct form_scan *form, const struct http_head *head, struct slice bytes)
{
    form_scan_open(form, head);
    form_scan_add(form, slice_take(&bytes, FORM_HOLD_SIZE));

    size_t known = buf_len(&form->methods);

    form_scan_add(form, bytes);
    form_scan_end(form);
    return bytes.len && buf_len(&form->methods) > known;
}

static void judge_with_body(struct dry_run *run, const struct policy *policy,
                            const struct test_request *request, const struct dry_run_body *body)
{
    struct http_field fields[] = {{S("Content-Type"), body->type, false},
                                  {S("Content-Encoding"), body->encoding, false}};
    struct http_head head = test_request_head(request);
    CLEANUP(form_scan_free) struct form_scan form = {0};

    head.fields = (struct http_fields){fields, body->encoding.len ? 2 : 1};
    head.body = body->bytes.len ? HTTP_BODY_SIZED : HTTP_BODY_NONE;
    head.length = body->bytes.len;

    bool is_late = body->bytes.len && scan_form(&form, &head, body->bytes);

    head.form_methods = buf_slice(&form.methods);
    judge_head(run, policy, &request->endpoint, &head);
    run->unseen.has[UNSEEN_METHODS] &= is_late;
    run->unseen.has[UNSEEN_ENCODING] &= content_encoding_of(&head.fields) != ENCODING_IDENTITY;
    if (form.unreadable && may_pass(run) && !run->is_tunnelled &&
        !may_pass_unread(run, policy, &request->endpoint, head))
        overrule(run, FAILURE(REASON_BAD_REQUEST, form.unreadable), NULL, NULL);
    judge_body(run, &head, body->bytes);
}

static void judge_without_body(struct dry_run *run, const struct policy *policy,
                               const struct test_request *request)
{
    struct http_head head = test_request_head(request);
    bool has_unseen_body = http_expects_body(head.method);

    head.body = has_unseen_body ? HTTP_BODY_STREAMED : HTTP_BODY_NONE;
    judge_head(run, policy, &request->endpoint, request->method ? &head : NULL);
    run->unseen.has[UNSEEN_METHODS] &= has_unseen_body;
    if (!has_unseen_body || run->plan.skips_body)
        judge_body(run, &head, S(""));
}

void dry_run_request(struct dry_run *run, const struct policy *policy,
                     const struct session_values *session, const struct test_request *request,
                     const struct dry_run_body *body)
{
    *run = (struct dry_run){.session = session};
    if (body && request->method && !request->is_websocket)
        judge_with_body(run, policy, request, body);
    else
        judge_without_body(run, policy, request);
    if (request->is_websocket)
        judge_message(run, slice_of(request->target), body);
    if (may_pass(run))
        judge_address(run, request->endpoint);
}

void dry_run_free(struct dry_run *run)
{
    content_plan_free(&run->plan);
    content_verdict_free(&run->content);
}
