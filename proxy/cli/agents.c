/* keymoat claude and its like: `run` with an agent's preset and the project's policy. Each is
 * parsed as `run` is, with its own name as the command to run. So keymoat's options stand before
 * that name, and every word after it is the agent's. */
#include "cli/agents.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/exit_status.h"
#include "base/print.h"
#include "cli/project_policy.h"

static const struct agent {
    const struct command *command;
    const char *preset, *package;
} agents[] = {
    {&command_claude, "claude-code", "@anthropic-ai/claude-code"},
    {&command_codex, "codex", "@openai/codex"},
    {&command_gemini, "gemini-cli", "@google/gemini-cli"},
    {&command_opencode, "opencode", "opencode-ai"},
    {&command_copilot, "copilot", "@github/copilot"},
};

static bool is_installed(const struct agent *agent)
{
    const char *path = getenv("PATH");
    struct stat info;

    for (struct slice rest = slice_of(path ? path : "/bin:/usr/bin"), folder; rest.len;) {
        slice_split(&rest, ':', &folder);

        AUTO_FREE char *program =
            mem_format("%.*s%s%s", SLICE_ARG(folder), folder.len ? "/" : "", agent->command->name);

        if (stat(program, &info) == 0 && !S_ISDIR(info.st_mode))
            return true;
    }
    return false;
}

const struct command *agents_first_installed(void)
{
    for (size_t i = 0; i < COUNT_OF(agents); i++)
        if (is_installed(&agents[i]))
            return agents[i].command;
    return NULL;
}

static int run_agent(const struct arguments *arguments)
{
    const char *name = arguments->operands.items[0];
    const struct agent *agent = agents;
    CLEANUP(strings_free) struct strings policies = {0};
    struct arguments all = *arguments;

    while (strcmp(agent->command->name, name) != 0)
        agent++;
    if (!is_installed(agent)) {
        print_line(PRINT_ERROR, "%s is not on PATH; install it first, as with: npm install -g %s",
                   name, agent->package);
        print_line(PRINT_ERROR,
                   "if it is an alias, name its file: keymoat run --project -p %s -- FILE",
                   agent->preset);
        return STATUS_NOT_FOUND;
    }

    /* A gateway has the rules and the secrets, the agent's among them. */
    if (!arguments->remote.urls.count) {
        strings_add(&policies, agent->preset);
        all.project |= !arguments->no_project;
    } else if (!arguments->home) {
        all.home = agent->preset;
    }
    FOR_EACH (policy, arguments->policy.policies)
        strings_add(&policies, *policy);
    all.policy.policies = policies;
    all.is_agent = !arguments->remote.urls.count;
    return command_run.run(&all);
}

#define AGENT_COMMAND(program, title)                                               \
    {                                                                               \
        .name = (program), .operands = "[ARGUMENT...]",                             \
        .summary = "Run " title " under its preset and the project's policy",       \
        .example = "keymoat --allow 'GET docs.example.com' " program,               \
        .options = {policy_option_specs, project_option_specs, run_option_specs,    \
                    remote_option_specs, state_option_specs},                       \
        .wraps_command = true, .is_agent = true, .usage_status = STATUS_RUN_FAILED, \
        .run = run_agent,                                                           \
    }

const struct command command_claude = AGENT_COMMAND("claude", "Claude Code");
const struct command command_codex = AGENT_COMMAND("codex", "Codex");
const struct command command_gemini = AGENT_COMMAND("gemini", "Gemini CLI");
const struct command command_opencode = AGENT_COMMAND("opencode", "opencode");
const struct command command_copilot = AGENT_COMMAND("copilot", "Copilot's CLI");
