/* keymoat explain: what the policy says of one request. It sends nothing and reads no secret. */
#include <stdio.h>

#include "base/escape.h"
#include "base/exit_status.h"
#include "base/file.h"
#include "base/print.h"
#include "cli/common_options.h"
#include "cli/print_verdict.h"
#include "cli/project_policy.h"
#include "cli/tenant_options.h"

enum {
    STATUS_DENIED = 1
};

static const struct option_spec body_option_specs[] = {
    {"body", 0, OPTION_VALUE, ARGUMENT(body), "FILE",
     "its body, or a WebSocket's message; - is standard input"},
    {"content-type", 0, OPTION_VALUE, ARGUMENT(content_type), "TYPE",
     "the body's type (default: application/json)"},
    {"content-encoding", 0, OPTION_VALUE, ARGUMENT(content_encoding), "CODING",
     "how FILE is compressed, such as gzip or zstd"},
    {0},
};

static void print_content(struct content_verdict *content)
{
    if (buf_len(&content->subject))
        print_result_line("  content     %s", buf_string(&content->subject));
    if (buf_len(&content->secret) && content->reason != REASON_SECRET_DETECTED)
        print_result_line("  warning     it has %s", buf_string(&content->secret));
}

static void print_unseen(const struct dry_run *run)
{
    for (enum unseen each = 0; each < UNSEEN_COUNT; each++)
        if (run->unseen.has[each])
            print_result_line("  depends on  its %s: %s", unseen_info(each)->name,
                              unseen_info(each)->meaning);
    if (run->unseen.has[UNSEEN_BODY])
        FOR_EACH (applied, run->plan)
            print_result_line("  subject to  %s (%s); give --body FILE to try it",
                              applied->rule->label.text,
                              source_location_format(applied->rule->label.place).text);
}

static void print_credential(const struct credential *credential,
                             const struct session_values *session)
{
    AUTO_FREE char *login =
        credential->user ? credential_describe_login(credential, session) : NULL;

    print_result_line("  credential  %s (%s)", credential->name,
                      source_location_format(credential->place).text);
    if (login)
        print_result_line("  logs in as  %s", login);
}

static void print_text(const struct test_request *request, const char *tenant, struct dry_run *run)
{
    const struct verdict *verdict = &run->verdict;
    AUTO_FREE char *remedy = verdict_remedy(request, run);
    AUTO_BUF struct buf text = {0}, word = {0};

    test_request_add_text(&text, request);
    print_result_line("%s %s", verdict_word(verdict), buf_string(&text));
    if (tenant)
        print_result_line("  tenant      %s", tenant);
    if (verdict->added_methods.list[0])
        print_result_line("  also as     %s", verdict->added_methods.list);
    if (!verdict->allow && !verdict->asks)
        print_result_line("  reason      %s: %s", reason_info(verdict->reason)->name,
                          verdict_explanation(verdict));
    if (verdict->rule) {
        print_result_line("  service     %s", verdict->service->name);
        print_result_line("  rule        %s (%s)", verdict->rule->text,
                          source_location_format(verdict->rule->place).text);
    } else {
        FOR_EACH (service, verdict->listing)
            print_result_line("  listed by   %s (%s)", (*service)->name,
                              source_location_format((*service)->place).text);
    }
    FOR_EACH (service, verdict->allowing)
        FOR_EACH (credential, (*service)->credentials)
            print_credential(credential, run->session);
    if (run->is_tunnelled && request->method)
        print_result_line("  tunnel      no rule sees its method, path or body");
    if (run->is_on_loopback && (verdict->allow || verdict->asks))
        print_result_line("  goes to     the host's loopback; 'keymoat serve' would need "
                          "'connect_to: localhost'");
    print_content(&run->content);
    print_unseen(run);
    if (remedy) {
        escape_shell_word(&word, slice_of(remedy));
        print_result_line("  to allow    %s %s", tenant ? "add to its 'allow':" : "--allow",
                          buf_string(&word));
    }
}

static void print_json(const struct test_request *request, const char *tenant, struct dry_run *run)
{
    AUTO_BUF struct buf out = {0};
    struct json_writer json = {.out = &out};

    json_begin_object(&json, NULL);
    if (tenant)
        json_write_string(&json, "tenant", tenant);
    write_verdict_members(&json, request, run);
    json_write_string(&json, "content",
                      buf_len(&run->content.subject) ? buf_string(&run->content.subject) : NULL);
    json_write_bool(&json, "needs_body", run->unseen.has[UNSEEN_BODY]);
    json_end_object(&json);
    puts(buf_string(&out));
}

static bool parse_operands(const struct arguments *arguments, struct test_request *request,
                           struct error *error)
{
    char *const *words = arguments->operands.items;
    struct method method;

    if (arguments->operands.count == 0 || arguments->operands.count > 2)
        return error_set(error, "expected METHOD URL, as in: keymoat explain GET "
                                "https://example.com/");

    if (words[1] && !method_parse(slice_of(words[0]), &method))
        return error_set(error, "'%s' is not a method; expected METHOD URL", words[0]);

    AUTO_FREE char *text = mem_format("%s %s", words[0], words[1] ? words[1] : "");

    return test_request_parse(slice_of(text), request, error);
}

static bool read_body(const struct arguments *arguments, struct buf *body, struct error *error)
{
    const char *path = arguments->body;

    if (!path)
        return !arguments->content_encoding ||
               error_set(error, "--content-encoding describes a body; add --body FILE");
    return file_read(strcmp(path, "-") == 0 ? "/dev/stdin" : path, BODY_BUFFER_TOTAL_MAX, body,
                     error);
}

/* `tenant` is NULL for a command line that is one policy. */
static int explain_for(const struct arguments *arguments, const struct chosen_tenants *tenants,
                       const struct chosen_tenant *tenant, const struct test_request *request,
                       struct slice body)
{
    struct error error;
    AUTO_CONFIG struct config *config =
        tenant ? chosen_tenants_load(tenants, tenant, &error)
               : project_policy_load(arguments, &arguments->policy, &error);

    if (!config) {
        print_located(error.text);
        return STATUS_USAGE;
    }

    struct session_values session = {0};

    if (!read_session_for(arguments, config->policy, true, &session, &error)) {
        print_line(PRINT_ERROR, "%s", error.text);
        return STATUS_USAGE;
    }

    const struct dry_run_body given = {
        slice_of(arguments->content_type ? arguments->content_type : "application/json"),
        slice_of(arguments->content_encoding), body};
    CLEANUP(dry_run_free) struct dry_run run;

    dry_run_request(&run, config->policy, &session, request, arguments->body ? &given : NULL);
    if (arguments->json)
        print_json(request, tenant ? tenant->name : NULL, &run);
    else if (!arguments->quiet)
        print_text(request, tenant ? tenant->name : NULL, &run);
    return run.verdict.allow ? 0 : STATUS_DENIED;
}

static int explain(const struct arguments *arguments)
{
    CLEANUP(test_request_free) struct test_request request = {0};
    CLEANUP(chosen_tenants_free) struct chosen_tenants tenants = {0};
    AUTO_BUF struct buf body = {0};
    struct error error;
    int worst = 0;

    if (!parse_operands(arguments, &request, &error) || !read_body(arguments, &body, &error) ||
        !chosen_tenants_find(&tenants, arguments, &error)) {
        print_line(PRINT_ERROR, "%s", error.text);
        return STATUS_USAGE;
    }
    if (!tenants.are_apart)
        return explain_for(arguments, &tenants, NULL, &request, buf_slice(&body));
    FOR_EACH (tenant, tenants.all) {
        int status = explain_for(arguments, &tenants, tenant, &request, buf_slice(&body));

        worst = status > worst ? status : worst;
    }
    return worst;
}

const struct command command_explain = {
    .name = "explain",
    .operands = "METHOD URL",
    .summary = "Say what a policy makes of a request, and which rule decides",
    .example = "keymoat explain -p anthropic POST https://api.anthropic.com/v1/messages",
    .options = {policy_option_specs, folder_option_specs, tenant_option_specs, project_option_specs,
                body_option_specs, session_option_specs, state_option_specs, json_option_specs},
    .usage_status = STATUS_USAGE,
    .run = explain,
};
