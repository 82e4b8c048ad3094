#include "cli/complete.h"

#include <stdio.h>

#include "config/preset.h"

static void offer(const char *dashes, struct slice word, struct slice description)
{
    printf("word\t%s%.*s\t%.*s\n", dashes, SLICE_ARG(word), SLICE_ARG(description));
}

/* `form` is how --help names a value or the operands, such as FILE|PRESET or [FILE...]. What is
 * not in capitals there stands for itself. */
static void offer_value(struct slice form)
{
    for (struct slice part; form.len;) {
        part = slice_take(&form, strcspn(form.ptr, "|[]. "));
        slice_take(&form, 1);

        if (slice_equal(part, S("FILE")) || slice_equal(part, S("PATH")) ||
            slice_equal(part, S("PUB")))
            puts("files");
        else if (slice_equal(part, S("DIR")))
            puts("folders");
        else if (slice_equal(part, S("PRESET")))
            for (const struct preset *preset = presets; preset->name; preset++)
                offer("", slice_of(preset->name), preset_summary(preset));
        else if (part.len && !(*part.ptr >= 'A' && *part.ptr <= 'Z'))
            offer("", part, S(""));
    }
}

static void offer_options(const struct command *command)
{
    const struct option_spec *spec;

    for (size_t i = 0; (spec = command_option_at(command, i)); i++)
        offer("--", slice_of(spec->name), slice_of(spec->help));
    offer("--", S("help"), S("list the options"));
}

static bool is_option(const char *word)
{
    return word[0] == '-' && word[1] != '\0';
}

/* `rest` is what follows the command's name in `words`, and is not empty. */
static void offer_arguments(const struct command *command, char **words, char **rest)
{
    const struct option_spec *spec = NULL; /* whose value is the next word */
    bool options_ended = false;
    const char *value;
    struct error unknown;

    for (; rest[1]; rest++) {
        if (spec) {
            spec = NULL;
        } else if (options_ended || !is_option(*rest)) {
            if (command->wraps_command)
                break;
        } else if (strcmp(*rest, "--") == 0) {
            options_ended = true;
        } else {
            spec = command_find_option(command, *rest, &value, &unknown);
            if (spec && (value || spec->kind == OPTION_FLAG))
                spec = NULL;
        }
    }

    bool may_be_option = !options_ended && !rest[1];

    if (spec) {
        offer_value(slice_of(spec->value_name));
    } else if (may_be_option && slice_starts(slice_of(*rest), S("--")) && strchr(*rest, '=')) {
        spec = command_find_option(command, *rest, &value, &unknown);
        offer_value(slice_of(spec ? spec->value_name : NULL));
    } else if (may_be_option && (**rest == '-' || !*command->operands)) {
        offer_options(command);
    } else if (command->wraps_command) {
        printf("command\t%td\n", rest - words);
    } else {
        offer_value(slice_of(command->operands));
    }
}

/* A line that starts with an option is an agent's. */
static void offer_before_agent(const struct command *const *commands, char **words)
{
    char **name = command_skip_options(&command_run, words);

    if (!words[1])
        offer("--", S("version"), S("print the version"));
    if (!words[1] && slice_starts(slice_of(*words), S("--v")))
        return; /* That is hardly ever the start of --verbose. */
    if (!name[0] || name[1]) {
        offer_arguments(&command_run, words, words);
        return;
    }
    for (; *commands; commands++)
        if ((*commands)->is_agent)
            offer("", slice_of((*commands)->name), slice_of((*commands)->summary));
}

void complete_print(const struct command *const *commands, char **words)
{
    struct slice offered = {0};

    if (!*words)
        return;
    if (**words == '-') {
        offer_before_agent(commands, words);
        return;
    }

    bool is_for_help = strcmp(*words, "help") == 0 && words[1];

    for (words += is_for_help; *commands; commands++) {
        struct slice name = slice_of((*commands)->name), word;
        char **rest = words;

        slice_split(&name, ' ', &word);
        for (; word.len && rest[1] && slice_equal(word, slice_of(*rest)); rest++)
            slice_split(&name, ' ', &word);
        if (!word.len && is_for_help)
            return;
        if (!word.len && (*commands)->is_agent) {
            puts("command\t0");
        } else if (!word.len) {
            offer_arguments(*commands, words, rest);
        } else if (!rest[1] && !slice_equal(word, offered)) {
            offer("", word, name.len ? S("") : slice_of((*commands)->summary));
            offered = word;
        }
    }
}
