/* keymoat audit replay: what another policy would have made of a log's requests. */
#include <inttypes.h>
#include <stdio.h>

#include "base/exit_status.h"
#include "base/print.h"
#include "cli/common_options.h"
#include "cli/logs.h"
#include "cli/print_verdict.h"
#include "logs/replay.h"

enum {
    STATUS_CHANGED = 1
};

static const char *const rulings[] = {
    [RULING_DENY] = "deny", [RULING_ASK] = "ask", [RULING_ALLOW] = "allow"};

static const char limits[] =
    "A log holds no header or body, so hosts, methods and paths are judged, and not content rules, "
    "credentials or budgets.";

static void print_change(const struct change *change)
{
    AUTO_BUF struct buf why = {0};

    if (change->added_methods.list[0])
        buf_format(&why, "also as %s: ", change->added_methods.list);
    if (change->rule)
        buf_format(&why, "'%s' at %s", change->rule->text,
                   source_location_format(change->rule->place).text);
    else
        buf_add(&why, slice_of(reason_info(change->reason)->name));
    if (change->lost_credential)
        buf_format(&why, ", but WITHOUT %s", change->lost_credential);
    for (unsigned each = 0, named = 0; each < UNSEEN_COUNT; each++)
        if (change->unseen.has[each])
            buf_format(&why, "%s%s", named++ ? ", " : "; unless stopped for its ",
                       unseen_info(each)->name);
    print_result_line("%6" PRIu64 " x  %5s -> %-5s  %s  (%s)", change->count, rulings[change->was],
                      rulings[change->now], change->request, buf_string(&why));
}

static void print_unknown(const struct replay *replay)
{
    uint64_t others = replay->unknown;

    printf("%sRequests that cannot be judged again:\n", replay->changed ? "\n" : "");
    for (enum unseen each = 0; each < UNSEEN_COUNT; each++) {
        if (replay->unknown_for[each])
            printf("%6" PRIu64 " x  depends on its %s: %s\n", replay->unknown_for[each],
                   unseen_info(each)->name, unseen_info(each)->meaning);
        others -= replay->unknown_for[each];
    }
    if (others)
        printf("%6" PRIu64 " x  the log lacks its URL, or what it was refused for\n", others);
}

static void print_text(const struct replay *replay)
{
    uint64_t unlisted = replay->changed;
    size_t unused = 0;

    if (replay->changed)
        puts("Verdicts that would change:");
    FOR_EACH (change, replay->changes) {
        print_change(*change);
        unlisted -= (*change)->count;
    }
    if (unlisted)
        printf("%6" PRIu64 " more\n", unlisted);
    if (!print_is_shown(PRINT_NOTICE))
        return;
    if (replay->unknown)
        print_unknown(replay);
    FOR_EACH (use, replay->rules) {
        if (use->is_used)
            continue;
        if (unused++ == 0)
            printf("%sRules that no request matched:\n",
                   replay->changed || replay->unknown ? "\n" : "");
        print_result_line("  %s: %s '%s' %s %s", source_location_format(use->rule->place).text,
                          use->list, use->rule->text, use->host ? "on" : "in",
                          use->host ? host_format(use->host).text : use->service->name);
    }
    printf("%s%" PRIu64 " changed, %" PRIu64 " the same, %" PRIu64
           " that cannot be judged again; %zu of %zu rules unused.\n%s\n",
           replay->changed || replay->unknown || unused ? "\n" : "", replay->changed, replay->same,
           replay->unknown, unused, replay->rules.count, limits);
}

static void write_rule_members(struct json_writer *json, const struct service *service,
                               const struct rule *rule)
{
    json_write_string(json, "service", service ? service->name : NULL);
    json_write_string(json, "rule", rule ? rule->text : NULL);
    write_location_members(json, rule ? rule->place : (struct source_location){0});
}

static void write_change(struct json_writer *json, const struct change *change)
{
    json_begin_object(json, NULL);
    json_write_string(json, "request", change->request);
    write_added_methods_member(json, &change->added_methods);
    json_write_number(json, "count", change->count);
    json_write_string(json, "was", rulings[change->was]);
    json_write_string(json, "now", rulings[change->now]);
    json_write_string(json, "reason", reason_info(change->reason)->name);
    json_write_string(json, "lost_credential", change->lost_credential);
    write_unseen_member(json, &change->unseen);
    write_rule_members(json, change->service, change->rule);
    json_end_object(json);
}

static void write_unused(struct json_writer *json, const struct rule_use *use)
{
    json_begin_object(json, NULL);
    json_write_string(json, "list", use->list);
    json_write_string(json, "host", use->host ? host_format(use->host).text : NULL);
    write_rule_members(json, use->service, use->rule);
    json_end_object(json);
}

static void print_json(const struct replay *replay)
{
    AUTO_BUF struct buf out = {0};
    struct json_writer json = {.out = &out};

    json_begin_object(&json, NULL);
    json_write_number(&json, "changed", replay->changed);
    json_write_number(&json, "same", replay->same);
    json_write_number(&json, "unknown", replay->unknown);
    json_begin_object(&json, "unknown_for");
    for (enum unseen each = 0; each < UNSEEN_COUNT; each++)
        if (replay->unknown_for[each])
            json_write_number(&json, unseen_info(each)->name, replay->unknown_for[each]);
    json_end_object(&json);
    json_write_string(&json, "note", limits);
    json_begin_array(&json, "changes");
    FOR_EACH (change, replay->changes)
        write_change(&json, *change);
    json_end_array(&json);
    json_begin_array(&json, "unused");
    FOR_EACH (use, replay->rules)
        if (!use->is_used)
            write_unused(&json, use);
    json_end_array(&json);
    json_end_object(&json);
    puts(buf_string(&out));
}

static void take(void *replay, const struct entry *entry)
{
    replay_take(replay, entry);
}

static int run(const struct arguments *arguments)
{
    const struct policy_options *options = &arguments->policy;
    struct error error;

    if (!options->policies.count && !options->allows.count && !options->secrets.count) {
        print_line(PRINT_ERROR, "name the policy to judge by, as in: %s",
                   command_audit_replay.example);
        return STATUS_USAGE;
    }

    AUTO_CONFIG struct config *config = config_load(options, &error);

    if (!config) {
        print_located(error.text);
        return STATUS_USAGE;
    }

    struct session_values given = {0};

    if (!read_session_for(arguments, config->policy, false, &given, &error)) {
        print_line(PRINT_ERROR, "%s", error.text);
        return STATUS_USAGE;
    }

    CLEANUP(strings_free) struct strings files = {0};
    CLEANUP(replay_free) struct replay replay;
    enum reading reading = READ_FAILED;

    /* With other values, even the run's own policy may decide otherwise. */
    if (given.len)
        config->policy->hash[0] = '\0';
    replay_start(&replay, config->policy, &given);
    if (logs_find(arguments, &files))
        reading = logs_read(&(struct reader){&files, take, &replay, NULL}, &error);
    if (reading != READ_FAILED)
        (arguments->json ? print_json : print_text)(&replay);
    return reading != READ_WHOLE ? STATUS_USAGE : replay.changed ? STATUS_CHANGED : 0;
}

const struct command command_audit_replay = {
    .name = "audit replay",
    .operands = "[FILE...]",
    .summary = "Show which of a log's verdicts a policy would change, and its unused rules",
    .example = "keymoat audit replay audit.jsonl -p ./tighter.yaml",
    .options = {policy_option_specs, session_option_specs, state_option_specs, json_option_specs},
    .usage_status = STATUS_USAGE,
    .run = run,
};
