/* keymoat approve: answer for the requests that are held, and those that were lately denied. */
#include <unistd.h>

#include "base/exit_status.h"
#include "base/print.h"
#include "cli/approve_prompt.h"
#include "cli/common_options.h"

static bool has_scope(const struct arguments *arguments)
{
    return arguments->this_request || arguments->reads || arguments->whole_host;
}

/* A scope alone is for the run. */
static struct choice choice_of(const struct arguments *arguments)
{
    return (struct choice){
        .kind = arguments->no                                ? CHOICE_NO
                : arguments->once                            ? CHOICE_ONCE
                : arguments->save                            ? CHOICE_SAVE
                : arguments->for_run || has_scope(arguments) ? CHOICE_RUN
                                                             : CHOICE_NONE,
        .scope = arguments->whole_host ? SCOPE_HOST
                 : arguments->reads    ? SCOPE_READS
                                       : SCOPE_REQUEST,
    };
}

static bool is_usable(const struct arguments *arguments, struct error *error)
{
    bool lists = arguments->list || arguments->json;
    int answers = arguments->once + arguments->for_run + arguments->save + arguments->no;

    if (arguments->operands.count > 1 || answers + lists + arguments->keys > 1)
        return error_set(error, "give at most one id, and one of --once, --run, --save, --no, "
                                "--list and --keys");
    if (arguments->this_request + arguments->reads + arguments->whole_host +
            (lists || arguments->keys) >
        1)
        return error_set(error,
                         "give at most one of --request, --reads, --host, --list and --keys");
    return !arguments->keys || (isatty(STDIN_FILENO) && !arguments->operands.count) ||
           error_set(error, "--keys needs a terminal, and takes no id");
}

static const char *explain_count(const struct question_list *list, const char *id)
{
    CLEANUP(question_list_free)
    struct question_list all = {list->state, list->from, .has_denied = true};

    if (list->open.count)
        return "several requests are waiting; name one by its id";
    if (id)
        return "no request of that id is waiting; see 'keymoat approve --list'";
    question_list_fill(&all, 0);
    return all.open.count ? "no request is waiting; to allow one that was denied, add its id from "
                            "'keymoat approve --list', or --request, --reads or --host"
                          : "no request is waiting";
}

static int approve(const struct arguments *arguments)
{
    const char *id = arguments->operands.count ? arguments->operands.items[0] : NULL;
    struct choice choice = choice_of(arguments);
    bool lists = arguments->list || arguments->json;
    struct error error;
    AUTO_FREE char *state = state_folder(arguments, &error);
    uint64_t only = 0;

    if (!state || !is_usable(arguments, &error)) {
        print_line(PRINT_ERROR, "%s", error.text);
        return STATUS_USAGE;
    }
    if (!id && choice.kind == CHOICE_NONE && !lists) {
        (arguments->keys ? prompt_by_keys : prompt_by_lines)(state, arguments->run_id);
        return EXIT_SUCCESS;
    }

    /* A bare yes never lands on a denial, which the workload chose and the policy did not foresee.
     */
    CLEANUP(question_list_free)
    struct question_list list = {state, arguments->run_id,
                                 .has_denied = id || lists || has_scope(arguments)};

    if (!id || (slice_to_number(slice_of(id), UINT64_MAX, &only) && only))
        question_list_fill(&list, only);
    if (arguments->json)
        question_list_show_json(&list);
    else if (lists || choice.kind != CHOICE_NONE)
        FOR_EACH (question, list.open)
            question_show(question, SIZE_MAX);
    if (lists)
        return EXIT_SUCCESS;
    if (list.open.count != 1) {
        print_line(PRINT_ERROR, "%s", explain_count(&list, id));
        return EXIT_FAILURE;
    }
    return (choice.kind != CHOICE_NONE ? question_answer(state, list.open.items, choice)
                                       : prompt_for_line(state, list.open.items))
               ? EXIT_SUCCESS
               : EXIT_FAILURE;
}

static const struct option_spec approve_option_specs[] = {
    {"list", 0, OPTION_FLAG, ARGUMENT(list), NULL, "show what can be answered, and answer nothing"},
    {"once", 0, OPTION_FLAG, ARGUMENT(once), NULL, "allow one request"},
    {"run", 0, OPTION_FLAG, ARGUMENT(for_run), NULL,
     "allow all that its rule covers, for the rest of the run"},
    {"save", 0, OPTION_FLAG, ARGUMENT(save), NULL,
     "the same, and add the rule to the project's keymoat.yaml"},
    {"no", 0, OPTION_FLAG, ARGUMENT(no), NULL, "refuse it"},
    {"request", 0, OPTION_FLAG, ARGUMENT(this_request), NULL,
     "where no rule allows it, add one for this request (the default)"},
    {"reads", 0, OPTION_FLAG, ARGUMENT(reads), NULL, "add one for GET and HEAD on its host"},
    {"host", 0, OPTION_FLAG, ARGUMENT(whole_host), NULL, "add one for all on its host"},
    {"from", 0, OPTION_VALUE, ARGUMENT(run_id), "ID",
     "only the requests of this run, by its id or the start of that"},
    {"keys", 0, OPTION_FLAG, ARGUMENT(keys), NULL,
     "take one key for each answer, and end when none is left"},
    {0},
};

const struct command command_approve = {
    .name = "approve",
    .operands = "[ID]",
    .summary = "Answer for requests that are held, or were lately denied",
    .example = "keymoat approve",
    .options = {approve_option_specs, json_option_specs, state_option_specs},
    .usage_status = STATUS_USAGE,
    .run = approve,
};
