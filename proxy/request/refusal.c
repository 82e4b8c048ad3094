#include "request/refusal.h"

#include "base/escape.h"
#include "base/print.h"
#include "http/error_response.h"
#include "policy/ssh_host.h"
#include "request/denials_file.h"

static void add_subject(struct buf *out, const struct refusal *refusal)
{
    const struct http_head *request = refusal->request;

    if (request && request->method.len) {
        escape_printable(out, request->method);
        buf_add_byte(out, ' ');
    }
    endpoint_add_text(out, &refusal->decision->endpoint);
    if (request)
        escape_printable(out, refusal->withholds_path ? S(PATH_WITHHELD)
                                                      : http_target_path(request->target));
}

/* Nothing is appended if no --allow would help. */
static void add_rule(struct buf *out, const struct refusal *refusal)
{
    const struct decision *decision = refusal->decision;

    if (decision->allow_would_help && refusal->failure->reason == decision->reason &&
        !refusal->withholds_path)
        policy_add_allow_hint(out, decision->allow_within, &decision->endpoint, refusal->request);
}

static void add_option(struct buf *out, struct slice before, struct slice rule)
{
    if (rule.len) {
        buf_add(out, before);
        escape_shell_word(out, rule);
    }
}

static void add_allow_option(struct buf *out, const struct refusal *refusal, struct slice before)
{
    AUTO_BUF struct buf rule = {0};

    add_rule(&rule, refusal);
    add_option(out, before, buf_slice(&rule));
}

/* An --allow would permit it for every tenant of the gateway. */
static void add_policy_change(struct buf *out, const struct refusal *refusal, const char *start)
{
    AUTO_FREE char *before =
        mem_format("%s permit it, add to 'allow' in the policy %s: ", start, refusal->policy);

    add_allow_option(out, refusal, slice_of(before));
}

/* For the summary. Whoever wants one page of a new host wants the next too, and a clone goes on
 * with a POST. Anything that writes, or would carry a credential, is suggested only as it was
 * tried. */
static void add_suggestion(struct buf *out, const struct refusal *refusal)
{
    const struct http_head *request = refusal->request;
    const struct endpoint *endpoint = &refusal->decision->endpoint;
    AUTO_BUF struct buf exact = {0}, reads = {0};

    add_rule(&exact, refusal);

    struct slice rule = buf_slice(&exact);
    bool only_reads = slice_skip(&rule, S("GET ")) || slice_skip(&rule, S("HEAD "));

    if (!only_reads || refusal->failure->reason != REASON_HOST_NOT_ALLOWED) {
        add_option(out, S(COUNTERS_PERMIT), buf_slice(&exact));
        return;
    }
    buf_add(&reads, S("GET "));
    endpoint_add_text(&reads, endpoint);
    add_option(out, S(COUNTERS_PERMIT), buf_slice(&reads));
    if (slice_ends(request->target, S("/info/refs?service=git-upload-pack")) &&
        slice_ends(rule, S("/info/refs"))) {
        AUTO_FREE char *fetch =
            mem_format("POST %.*sgit-upload-pack", (int)(rule.len - strlen("info/refs")), rule.ptr);

        add_option(out, S(" --allow "), slice_of(fetch));
    }
}

static void add_credential(struct buf *out, const struct credential *credential,
                           const struct session_values *session)
{
    AUTO_FREE char *login =
        credential->user ? credential_describe_login(credential, session) : NULL;

    buf_format(out, " (%s%s%s)", credential->name, login ? " is for " : "", login ? login : "");
}

static void add_cause(struct buf *out, const struct refusal *refusal)
{
    const struct failure *failure = refusal->failure;
    const struct decision *decision = refusal->decision;

    buf_add(out, slice_of(reason_info(failure->reason)->meaning));
    if (failure->reason == REASON_DENIED_BY_RULE && decision->rule)
        buf_format(out, " ('%s' in service %s)", decision->rule->text, decision->service->name);
    if (failure->reason == decision->plan.refusal && decision->plan.credential)
        add_credential(out, decision->plan.credential, refusal->session);
    if (failure->detail)
        buf_format(out, ": %s", failure->detail);
}

void refusal_add_explanation(struct buf *out, const struct refusal *refusal)
{
    enum reason reason = refusal->failure->reason;
    const struct reason_info *info = reason_info(reason);

    buf_format(out, "keymoat %s ", reason_is_denial(reason) ? "refused" : "could not complete");
    add_subject(out, refusal);
    buf_format(out, " (%s): ", info->name);
    add_cause(out, refusal);
    buf_add_byte(out, '.');
    if (info->hint)
        buf_format(out, "\n%s", info->hint);
    if (refusal->policy)
        add_policy_change(out, refusal, "\nTo");
    else
        add_allow_option(
            out, refusal,
            refusal->is_live
                ? S("\nTo permit it now, the person who runs keymoat can press Ctrl-] in its "
                    "terminal, or run outside: keymoat allow ")
                : S("\nTo permit it, the person who runs keymoat can add: --allow "));
    if (!refusal->policy && reason_is_denial(reason) &&
        refusal->decision->endpoint.port == SSH_PORT)
        buf_add(out, S("\nOr, " SSH_LOGIN_ADVICE "."));
}

void refusal_send(const struct refusal *refusal, struct leg *to_client)
{
    AUTO_BUF struct buf explanation = {0};
    CLEANUP(error_response_free) struct error_response error_response;

    refusal_add_explanation(&explanation, refusal);
    error_response_compose(&error_response, refusal->request, refusal->failure->reason,
                           buf_slice(&explanation));
    if (refusal->failure->retry_after_s)
        error_response_invite_retry(&error_response, refusal->failure->retry_after_s);
    if (refusal->failure->reply_type)
        error_response_reword(&error_response, refusal->failure->reply_type,
                              refusal->failure->reply);
    leg_send_head(to_client, &error_response.head);
    if (error_response.head.body != HTTP_BODY_NONE) {
        leg_send_data(to_client, buf_slice(&error_response.body));
        leg_send_end(to_client, NO_TRAILERS);
    }
}

/* A `quiet` rule must match as strictly as an `allow` rule, so that it hides nothing else. */
static bool is_quiet(const struct refusal *refusal)
{
    enum reason reason = refusal->failure->reason;
    struct request_view view;

    if (!refusal->request ||
        (reason != REASON_DENIED_BY_RULE && reason != REASON_REQUEST_NOT_ALLOWED) ||
        request_view_init(&view, refusal->request).reason != REASON_NONE)
        return false;
    view.session = refusal->session;
    FOR_EACH (service, refusal->decision->listing) {
        size_t matched = 0;

        while (matched < view.method_count &&
               rules_find_allowing(&(*service)->quiet, view.methods[matched].name, &view))
            matched++;
        if (matched == view.method_count)
            return true;
    }
    return false;
}

bool refusal_report(struct refusal *refusal, struct worker_context *worker)
{
    const struct failure *failure = refusal->failure;
    const struct reason_info *info = reason_info(failure->reason);
    AUTO_BUF struct buf subject = {0};
    AUTO_BUF struct buf advice = {0};
    AUTO_BUF struct buf explanation = {0};

    add_subject(&subject, refusal);
    print_line(PRINT_DETAIL, "%s: %s", buf_string(&subject), info->name);
    if (is_quiet(refusal)) {
        counters_add_quiet(worker->counters, failure->reason);
        return false;
    }
    refusal_add_explanation(&explanation, refusal);
    denials_file_post(worker->denials_file, buf_slice(&explanation));

    if (refusal->policy)
        add_policy_change(&advice, refusal, "to");
    else
        add_suggestion(&advice, refusal);
    if (!buf_len(&advice)) {
        add_cause(&advice, refusal);
        if (failure->address)
            buf_format(&advice, " (%s)", address_format(failure->address).text);
        if (info->hint)
            buf_format(&advice, ". %s", info->hint);
    }
    refusal->counted =
        counters_add(worker->counters, failure->reason, buf_slice(&subject), buf_slice(&advice));
    return true;
}
