/* keymoat init: write a first keymoat.yaml from what the project's files show, and trust it. */
#include "base/exit_status.h"
#include "base/print.h"
#include "cli/agents.h"
#include "cli/common_options.h"
#include "cli/project_policy.h"
#include "project/host_file.h"
#include "project_policy/survey.h"
#include "tty/ask_user.h"

static bool has_room(const struct policy_trust *trust, struct error *error)
{
    if (project_holds_home(trust->files.folder))
        return error_set(error,
                         "%s holds your home, and so is no project; change to one. What all of "
                         "them need goes in ~/.config/keymoat/defaults.yaml",
                         trust->files.folder);
    return !host_file_state(trust->path).mode ||
           error_set(error, "%s exists already, and is left as it is; 'keymoat trust' shows it",
                     trust->path);
}

static char ask_about(const struct draft_line *line)
{
    AUTO_BUF struct buf question = {0};

    draft_describe(line, &question);
    buf_format(&question, " (%s)? [y/N/q]", line->origin);
    return ask_user_key(buf_string(&question));
}

static void offer_lines(struct policy_draft *draft)
{
    char answer = 'n';

    for (enum draft_key key = DRAFT_ALLOW; key < DRAFT_KEY_COUNT; key++)
        FOR_EACH (line, *draft)
            if (line->key == key && answer != 'q')
                line->is_on = (answer = ask_about(line)) == 'y';
}

static void report(const struct policy_draft *draft, const char *path)
{
    const struct command *agent = agents_first_installed();
    AUTO_BUF struct buf presets = {0};
    size_t off = 0;

    FOR_EACH (line, *draft) {
        off += !line->is_on;
        if (line->key == DRAFT_INCLUDE && line->is_on)
            buf_format(&presets, "%s%s", buf_len(&presets) ? ", " : ", with ", line->value);
    }
    print_line(PRINT_NOTICE, "wrote and trusted %s%s", path, buf_string(&presets));
    if (off)
        print_line(PRINT_NOTICE,
                   "%zu more line%s found, and left as %s; uncomment what you need, and run "
                   "'keymoat trust'",
                   off, off == 1 ? " was" : "s were", off == 1 ? "a comment" : "comments");
    if (agent)
        print_line(PRINT_NOTICE, "next: keymoat %s", agent->name);
    else
        print_line(PRINT_NOTICE, "next: keymoat run -- COMMAND, or with an agent: keymoat claude");
}

static int init(const struct arguments *arguments)
{
    AUTO_POLICY_TRUST struct policy_trust trust = {0};
    CLEANUP(draft_free) struct policy_draft draft = {0};
    AUTO_BUF struct buf text = {0};
    struct error error;
    AUTO_FREE char *state = state_folder(arguments, &error);

    if (arguments->operands.count) {
        print_line(PRINT_ERROR, "init takes no operand; run it in the project");
        return STATUS_USAGE;
    }
    if (state && policy_trust_find(&trust, state, ".", &error) && has_room(&trust, &error)) {
        survey_project(&draft, trust.files.folder, state);
        if (!arguments->quiet && !arguments->no && can_ask_user())
            offer_lines(&draft);
        draft_write(&draft, &text);
        if (project_policy_create(state, ".", buf_slice(&text), &error)) {
            report(&draft, trust.path);
            return EXIT_SUCCESS;
        }
    }
    print_line(PRINT_ERROR, "%s", error.text);
    return EXIT_FAILURE;
}

static const struct option_spec init_option_specs[] = {
    {"no-ask", 0, OPTION_FLAG, ARGUMENT(no), NULL,
     "leave the hosts and ports that it finds as comments, even at a terminal"},
    {0},
};

const struct command command_init = {
    .name = "init",
    .operands = "",
    .summary = "Write a keymoat.yaml for this project, from its files and remotes",
    .example = "keymoat init",
    .options = {init_option_specs, state_option_specs},
    .usage_status = STATUS_USAGE,
    .run = init,
};
