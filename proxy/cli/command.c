#include "cli/command.h"

#include <stdio.h>

#include "base/escape.h"
#include "base/print.h"
#include "cli/common_options.h"
#include "project/finish.h"
#include "project/remotes.h"

const struct option_spec policy_option_specs[] = {
    {"policy", 'p', OPTION_REPEATED, ARGUMENT(policy.policies), "FILE|PRESET", "load a policy"},
    {"allow", 0, OPTION_REPEATED, ARGUMENT(policy.allows), "RULE",
     "allow '[SERVICE: ][METHOD ]HOST[/PATH]'"},
    {"secret", 0, OPTION_REPEATED, ARGUMENT(policy.secrets), "VAR@HOST",
     "send VAR's secret to HOST in place of a placeholder; alone, allows reads"},
    {"push", 0, OPTION_REPEATED, ARGUMENT(policy.pushes), "REF",
     "let git push move this branch or ref; :REF lets it be deleted"},
    {0},
};

const struct option_spec state_option_specs[] = {
    {"state", 0, OPTION_VALUE, ARGUMENT(state), "DIR",
     "folder for keys and logs (default: ~/.local/state/keymoat)"},
    {0},
};

const struct option_spec store_option_specs[] = {
    {"store", 0, OPTION_VALUE, ARGUMENT(store.url), "URL",
     "share budgets and revocations in Redis or Valkey (default: $" STORE_VARIABLE ")"},
    {"store-password-file", 0, OPTION_VALUE, ARGUMENT(store.password_file), "FILE",
     "read the store's password from here"},
    {"store-ca", 0, OPTION_VALUE, ARGUMENT(store.ca_file), "FILE",
     "also trust this CA for the store's certificate"},
    {0},
};

const struct option_spec json_option_specs[] = {
    {"json", 0, OPTION_FLAG, ARGUMENT(json), NULL, "print the result as JSON"},
    {0},
};

const struct option_spec remote_option_specs[] = {
    {"remote", 0, OPTION_REPEATED, ARGUMENT(remote.urls), "URL",
     "send all traffic to this gateway, which has the policy and the secrets"},
    {"token-file", 0, OPTION_VALUE, ARGUMENT(remote.token_file), "FILE",
     "the token for the gateway (default: the variable KEYMOAT_TOKEN)"},
    {"remote-ca", 0, OPTION_VALUE, ARGUMENT(remote.ca_file), "FILE",
     "also trust this CA for the gateway's own certificate"},
    {0},
};

static const struct option_spec common_option_specs[] = {
    {"quiet", 'q', OPTION_FLAG, ARGUMENT(quiet), NULL, "say less"},
    {"verbose", 'v', OPTION_FLAG, ARGUMENT(verbose), NULL, "say more"},
    {0},
};

const struct option_spec *command_option_at(const struct command *command, size_t index)
{
    for (size_t list = 0; list <= COUNT_OF(command->options); list++) {
        const struct option_spec *spec =
            list < COUNT_OF(command->options) ? command->options[list] : common_option_specs;

        for (; spec && spec->name; spec++)
            if (index-- == 0)
                return spec;
    }
    return NULL;
}

void command_print_help(const struct command *command)
{
    const struct option_spec *spec;

    if (command->is_agent) {
        printf("Usage: keymoat [OPTIONS] %s %s\n\n%s.\n\n"
               "All that follows '%s' is passed on. The options before it are those of 'keymoat "
               "run'.\n"
               "\nExample:\n  %s\n",
               command->name, command->operands, command->summary, command->name, command->example);
        return;
    }
    printf("Usage: keymoat %s [OPTIONS]%s%s\n\n%s.\n\nOptions:\n", command->name,
           *command->operands ? " " : "", command->operands, command->summary);
    for (size_t i = 0; (spec = command_option_at(command, i)); i++) {
        AUTO_FREE char *form =
            mem_format("--%s %s", spec->name, spec->value_name ? spec->value_name : "");

        if (spec->letter)
            printf("  -%c, %-24s %s\n", spec->letter, form, spec->help);
        else
            printf("      %-24s %s\n", form, spec->help);
    }
    printf("\nExample:\n  %s\n", command->example);
}

const struct option_spec *command_find_option(const struct command *command, const char *word,
                                              const char **value, struct error *error)
{
    struct slice rest = slice_of(word);
    bool is_long = slice_skip(&rest, S("--"));
    struct nearest nearest = {0};
    const struct option_spec *spec;

    if (is_long) {
        *value = slice_split(&rest, '=', &nearest.word) ? rest.ptr : NULL;
    } else {
        nearest.word = slice_of(word + 1);
        *value = word[2] ? word + 2 : NULL;
    }
    for (size_t i = 0; (spec = command_option_at(command, i)); i++) {
        if (is_long ? slice_equal(nearest.word, slice_of(spec->name)) : word[1] == spec->letter)
            return spec;
        nearest_offer(&nearest, spec->name);
    }
    error_set(error, "unknown option %s%.*s", is_long ? "--" : "-", SLICE_ARG(nearest.word));
    if (nearest.best)
        error_set(error, "%s; did you mean --%s?", error->text, nearest.best);
    return NULL;
}

char **command_skip_options(const struct command *command, char **argv)
{
    for (struct error ignored; *argv && **argv == '-' && (*argv)[1]; argv++) {
        const char *value;

        if (strcmp(*argv, "--") == 0)
            return argv + 1;

        const struct option_spec *spec = command_find_option(command, *argv, &value, &ignored);

        argv += spec && spec->kind != OPTION_FLAG && !value && argv[1];
    }
    return argv;
}

static bool store_option(const struct option_spec *spec, const char *value,
                         struct arguments *arguments, struct error *error)
{
    void *member = (char *)arguments + spec->offset;

    if (spec->kind == OPTION_FLAG) {
        *(bool *)member = true;
        return !value || error_set(error, "--%s takes no value", spec->name);
    }
    if (!value || !*value || strcmp(value, "--") == 0)
        return error_set(error, "--%s needs a value: %s", spec->name, spec->value_name);
    if (spec->kind == OPTION_REPEATED)
        strings_add(member, value);
    else if (*(const char **)member)
        return error_set(error, "--%s is given twice", spec->name);
    else
        *(const char **)member = value;
    return true;
}

enum outcome {
    PARSED,
    WANTS_HELP,
    REFUSED,
};

static enum outcome parse(const struct command *command, char **argv, struct arguments *arguments,
                          struct error *error)
{
    bool options_ended = false;

    for (char *word; (word = *argv++);) {
        if (options_ended || word[0] != '-' || word[1] == '\0') {
            VEC_PUSH(arguments->operands, word);
            options_ended |= command->wraps_command;
        } else if (strcmp(word, "--") == 0) {
            options_ended = true;
        } else if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0) {
            return WANTS_HELP;
        } else {
            const char *value;
            const struct option_spec *spec = command_find_option(command, word, &value, error);

            if (spec && spec->kind != OPTION_FLAG && !value && *argv)
                value = *argv++;
            if (!spec || !store_option(spec, value, arguments, error))
                return REFUSED;
        }
    }
    VEC_PUSH(arguments->operands, NULL);
    arguments->operands.count--;
    return PARSED;
}

static void free_arguments(const struct command *command, struct arguments *arguments)
{
    const struct option_spec *spec;

    for (size_t i = 0; (spec = command_option_at(command, i)); i++)
        if (spec->kind == OPTION_REPEATED)
            strings_free((void *)((char *)arguments + spec->offset));
    free(arguments->operands.items);
}

static int run_command(const struct command *command, struct arguments *arguments)
{
    struct error ignored;
    AUTO_FREE char *state = state_folder(arguments, &ignored);

    /* Until a killed run is finished, what its workload changed in held files stays in effect. */
    if (state)
        finish_killed_runs(state);

    /* Nothing keeps the workloads of `serve` from writing its folder, so it has no project. */
    if (state && command != &command_serve) {
        arguments->policy.list_remotes = remotes_list;
        arguments->policy.state_folder = state;
    }
    return command->run(arguments);
}

int command_execute(const struct command *command, char **argv)
{
    struct arguments arguments = {0};
    struct error error;
    int status = 0;

    switch (parse(command, argv, &arguments, &error)) {
    case PARSED:
        print_set_level(arguments.quiet     ? PRINT_ERROR
                        : arguments.verbose ? PRINT_DETAIL
                                            : PRINT_NOTICE);
        status = run_command(command, &arguments);
        break;
    case WANTS_HELP:
        command_print_help(command);
        break;
    case REFUSED:
        print_line(PRINT_ERROR, "%s (see 'keymoat %s --help')", error.text,
                   command->is_agent ? command_run.name : command->name);
        status = command->usage_status;
        break;
    }
    free_arguments(command, &arguments);
    return status;
}
