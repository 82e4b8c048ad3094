/* keymoat check: validate a policy, run its tests, and warn of what is risky. Reads no secret. */
#include <stdio.h>

#include "auth/admit.h"
#include "base/exit_status.h"
#include "base/print.h"
#include "cli/common_options.h"
#include "cli/print_verdict.h"
#include "cli/project_policy.h"
#include "cli/tenant_options.h"
#include "policy/warnings.h"

enum {
    STATUS_TEST_FAILED = 1
};

struct findings {
    VEC(const struct policy_test *) failures;
    struct warnings warnings;
};

static void findings_free(struct findings *findings)
{
    free(findings->failures.items);
    warnings_free(&findings->warnings);
}

static const char *expectation(const struct policy_test *test)
{
    return test->expects_allow ? "allow" : test->expects_ask ? "ask" : "deny";
}

static bool passes(const struct policy *policy, const struct policy_test *test)
{
    CLEANUP(dry_run_free) struct dry_run run;

    dry_run_request(&run, policy, test->session, &test->request, NULL);
    return strcmp(verdict_word(&run.verdict), expectation(test)) == 0;
}

static void print_failure(const struct policy *policy, const struct policy_test *test)
{
    CLEANUP(dry_run_free) struct dry_run run;
    const struct verdict *verdict = &run.verdict;
    AUTO_BUF struct buf text = {0};

    dry_run_request(&run, policy, test->session, &test->request, NULL);
    test_request_add_text(&text, &test->request);
    buf_format(&text, " should be %s, but ",
               test->expects_allow ? "allowed"
               : test->expects_ask ? "asked about"
                                   : "denied");
    if (verdict->rule)
        buf_format(&text, "'%s' (%s) %s it", verdict->rule->text,
                   source_location_format(verdict->rule->place).text,
                   verdict->allow  ? "allows"
                   : verdict->asks ? "asks about"
                                   : "denies");
    else
        buf_format(&text, "is denied: %s", verdict_explanation(verdict));
    if (run.unseen.has[UNSEEN_BODY])
        buf_add(&text, S("; a content rule would judge its body, which a test does not have"));
    else if (run.unseen.has[UNSEEN_LOOKUP])
        buf_add(&text, S("; a run would first ask the forge about it, which a test does not"));
    if (session_rules_check(&policy->session, test->session))
        buf_format(&text, "; %s: give it in the tests' 'session', or with --set",
                   session_rules_check(&policy->session, test->session));
    print_result_line("%s: test failed: %s", source_location_format(test->place).text,
                      buf_string(&text));
}

static const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}

static void print_text(const struct policy *policy, const char *tenant,
                       const struct findings *findings, bool quiet)
{
    size_t services = policy->services.count, warnings = findings->warnings.count;
    size_t tests = policy->tests.count, failed = findings->failures.count;

    FOR_EACH (test, findings->failures)
        print_failure(policy, *test);
    if (quiet)
        return;
    FOR_EACH (warning, findings->warnings) {
        if (warning->place.file)
            print_result_line("%s: warning: %s", source_location_format(warning->place).text,
                              warning->text);
        else
            print_result_line("warning: %s", warning->text);
    }
    print_result_line("%s%s%s: %zu service%s, %zu of %zu test%s passed, %zu warning%s",
                      tenant ? tenant : "", tenant ? ": " : "", failed ? "failed" : "ok", services,
                      plural(services), tests - failed, tests, plural(tests), warnings,
                      plural(warnings));
}

static void write_failure(struct json_writer *json, const struct policy *policy,
                          const struct policy_test *test)
{
    CLEANUP(dry_run_free) struct dry_run run;

    dry_run_request(&run, policy, test->session, &test->request, NULL);
    json_begin_object(json, NULL);
    write_location_members(json, test->place);
    json_write_string(json, "expected", expectation(test));
    json_begin_object(json, "got");
    write_verdict_members(json, &test->request, &run);
    json_end_object(json);
    json_end_object(json);
}

static void print_json(const struct policy *policy, const struct findings *findings)
{
    AUTO_BUF struct buf out = {0};
    struct json_writer json = {.out = &out};

    json_begin_object(&json, NULL);
    json_write_bool(&json, "valid", true);
    json_write_string(&json, "name", policy->name);
    json_write_string(&json, "hash", policy->hash);
    json_write_number(&json, "services", policy->services.count);
    json_write_number(&json, "tests", policy->tests.count);
    json_begin_array(&json, "failures");
    FOR_EACH (test, findings->failures)
        write_failure(&json, policy, *test);
    json_end_array(&json);
    json_begin_array(&json, "warnings");
    FOR_EACH (warning, findings->warnings) {
        json_begin_object(&json, NULL);
        write_location_members(&json, warning->place);
        json_write_string(&json, "message", warning->text);
        json_end_object(&json);
    }
    json_end_array(&json);
    json_end_object(&json);
    puts(buf_string(&out));
}

static void print_json_error(const char *tenant, const struct error *error)
{
    AUTO_BUF struct buf out = {0};
    struct json_writer json = {.out = &out};

    json_begin_object(&json, NULL);
    json_write_bool(&json, "valid", false);
    if (tenant)
        json_write_string(&json, "name", tenant);
    json_write_string(&json, "error", error->text);
    json_end_object(&json);
    puts(buf_string(&out));
}

static int refuse(const struct arguments *arguments, const char *tenant, const struct error *error)
{
    print_located(error->text);
    if (arguments->json)
        print_json_error(tenant, error);
    else if (tenant && !arguments->quiet)
        print_result_line("%s: invalid", tenant);
    return STATUS_USAGE;
}

/* Passing with nothing checked would hide a mistake in the script that runs us. */
static bool has_subject(const struct policy_options *options, const struct config *config,
                        struct error *error)
{
    if (config->lacks_project)
        return error_set(error, "keymoat: to check it without trusting it, name it with -p");
    return options->policies.count || options->allows.count || options->secrets.count ||
           config->has_defaults || config->project_folder ||
           error_set(error, "keymoat: there is nothing to check; name a policy with -p FILE");
}

/* Each --set outranks the value that the tests give themselves. */
static bool settle_sessions(const struct arguments *arguments, struct policy *policy,
                            struct error *error)
{
    struct session_values given = {0};

    if (!read_session_for(arguments, policy, false, &given, error))
        return error_set(error, "keymoat: %s", error->text);
    FOR_EACH (each, policy->test_sessions) {
        struct session_values own = **each;

        **each = given;
        session_values_fall_back(*each, &own);
    }
    FOR_EACH (test, policy->tests) {
        const char *objection = session_rules_check_given(&policy->session, test->session);

        if (objection)
            return source_location_error(test->place, error, "in this test, %s", objection);
    }
    return true;
}

/* `tenant` is NULL unless the policy is one of a gateway's. */
static int check_policy(const struct arguments *arguments, const char *tenant,
                        const struct config *config)
{
    struct policy *policy = config->policy;
    AUTO_BUF struct buf unused = {0};
    struct error error;

    if (!admit_read(&config->server.admit, NULL, &unused, &error) ||
        !settle_sessions(arguments, policy, &error))
        return refuse(arguments, tenant, &error);

    CLEANUP(findings_free) struct findings findings = {.warnings = policy_warnings(policy)};

    if (!arguments->policy_dir)
        print_repositories(policy);
    print_ssh_notice(config);
    FOR_EACH (test, policy->tests)
        if (!passes(policy, test))
            VEC_PUSH(findings.failures, test);
    if (arguments->json)
        print_json(policy, &findings);
    else
        print_text(policy, tenant, &findings, arguments->quiet);
    return findings.failures.count ? STATUS_TEST_FAILED : 0;
}

static int check_tenants(const struct arguments *arguments, const struct chosen_tenants *tenants)
{
    int worst = 0;

    FOR_EACH (tenant, tenants->all) {
        struct error error;
        AUTO_CONFIG struct config *config = chosen_tenants_load(tenants, tenant, &error);
        int status = config ? check_policy(arguments, tenant->name, config)
                            : refuse(arguments, tenant->name, &error);

        worst = status > worst ? status : worst;
    }
    return worst;
}

static int check(const struct arguments *arguments)
{
    CLEANUP(chosen_tenants_free) struct chosen_tenants tenants = {0};
    struct error error;

    if (arguments->operands.count) {
        print_line(PRINT_ERROR, "name a policy with -p, as in: keymoat check -p %s",
                   arguments->operands.items[0]);
        return STATUS_USAGE;
    }
    if (!chosen_tenants_find(&tenants, arguments, &error))
        return refuse(arguments, NULL, &error);
    if (tenants.are_apart)
        return check_tenants(arguments, &tenants);

    AUTO_CONFIG struct config *config = project_policy_load(arguments, &arguments->policy, &error);

    if (!config || !has_subject(&arguments->policy, config, &error))
        return refuse(arguments, NULL, &error);
    return check_policy(arguments, NULL, config);
}

const struct command command_check = {
    .name = "check",
    .operands = "",
    .summary = "Validate a policy, run its tests, and warn of risky rules",
    .example = "keymoat check -p ./policy.yaml",
    .options = {policy_option_specs, folder_option_specs, tenant_option_specs, project_option_specs,
                session_option_specs, state_option_specs, json_option_specs},
    .usage_status = STATUS_USAGE,
    .run = check,
};
