/* keymoat: an egress and credential-injecting proxy for AI agents. This file picks the command. */
#include "config.h"

#include <openssl/crypto.h>
#include <openssl/rand.h>
#include <stdio.h>

#include "base/allocators.h"
#include "base/escape.h"
#include "base/exit_status.h"
#include "base/print.h"
#include "cli/complete.h"
#include "confine/privilege.h"
#include "sandbox/init.h"
#include "score/prober.h"
#include "ssh/git_sign.h"

/* A command's place here is its place in --help. */
/* clang-format off */
static const struct group {
    const char *heading;
    const struct command *const *commands;
} groups[] = {
#define GROUP(heading, ...) {heading, (const struct command *const[]){__VA_ARGS__, NULL}}
    GROUP("Run an agent, or any command",
          &command_claude,
          &command_codex,
          &command_gemini,
          &command_opencode,
          &command_copilot,
          &command_run),
    GROUP("Set up",
          &command_init,
          &command_trust,
          &command_login,
          &command_logout,
          &command_doctor),
    GROUP("During a run",
          &command_ps,
          &command_allow,
          &command_approve,
          &command_exec,
          &command_publish),
    GROUP("After a run",
          &command_changes,
          &command_accept,
          &command_undo,
          &command_homes),
    GROUP("Work on a policy",
          &command_check,
          &command_explain,
          &command_presets,
          &command_score),
    GROUP("Read the audit log",
          &command_audit_show,
          &command_audit_report,
          &command_audit_replay,
          &command_audit_verify),
    GROUP("Serve containers and other machines",
          &command_serve,
          &command_gate,
          &command_connect,
          &command_token,
          &command_revoke,
          &command_env,
          &command_inject,
          &command_probe),
};
/* clang-format on */

/* Those of all groups, followed by NULL. For free(). */
static const struct command **list_commands(void)
{
    VEC(const struct command *) all = {0};

    for (size_t i = 0; i < COUNT_OF(groups); i++)
        for (const struct command *const *command = groups[i].commands; *command; command++)
            VEC_PUSH(all, *command);
    VEC_PUSH(all, NULL);
    return all.items;
}

static void print_help(FILE *out)
{
    fputs(
        "Usage: keymoat COMMAND [OPTIONS]\n"
        "       keymoat [OPTIONS] AGENT [ARGUMENT...]\n\n"
        "Lets a program use the network and real credentials without being trusted with either.\n",
        out);
    for (size_t i = 0; i < COUNT_OF(groups); i++) {
        fprintf(out, "\n%s:\n", groups[i].heading);
        for (const struct command *const *command = groups[i].commands; *command; command++)
            fprintf(out, "  %-14s %s\n", (*command)->name, (*command)->summary);
    }
    fputs("\nExamples:\n"
          "  keymoat init && keymoat claude\n"
          "  keymoat --allow 'GET docs.example.com' claude --continue\n"
          "  keymoat run --secret GH_TOKEN@api.github.com -- gh api user\n\n"
          "'keymoat help COMMAND' lists a command's options. An agent takes those of run, before "
          "its name.\n",
          out);
}

/* How many words the command's name has; or 0 if `argv` does not start with them. */
static size_t match_name(const struct command *command, char **argv)
{
    size_t count = 0;

    for (struct slice name = slice_of(command->name), word; name.len; count++) {
        slice_split(&name, ' ', &word);
        if (!argv[count] || !slice_equal(word, slice_of(argv[count])))
            return 0;
    }
    return count;
}

/* NULL, with a message, if `argv` starts with no command. */
static const struct command *find_command(const struct command *const *commands, char **argv)
{
    struct nearest nearest = {.word = slice_of(*argv)};

    for (; *commands; commands++) {
        if (match_name(*commands, argv))
            return *commands;
        if (slice_contains(slice_of((*commands)->name), nearest.word))
            nearest = (struct nearest){.word = nearest.word, .best = (*commands)->name};
        nearest_offer(&nearest, (*commands)->name);
    }
    if (nearest.best)
        print_line(PRINT_ERROR, "unknown command '%s'; did you mean '%s'?", *argv, nearest.best);
    else
        print_line(PRINT_ERROR, "unknown command '%s' (see 'keymoat --help')", *argv);
    return NULL;
}

static int help(const struct command *const *commands, char **argv)
{
    const struct command *command = *argv ? find_command(commands, argv) : NULL;

    if (command)
        command_print_help(command);
    else if (!*argv)
        print_help(stdout);
    return command || !*argv ? 0 : STATUS_USAGE;
}

/* Only an agent's command has options before its name. */
static int execute_after_options(const struct command *const *commands, char **argv)
{
    char **name = command_skip_options(&command_run, argv);
    struct error error;
    const char *value;

    for (; *commands; commands++)
        if ((*commands)->is_agent && match_name(*commands, name))
            return command_execute(*commands, argv);
    if (command_find_option(&command_run, *argv, &value, &error))
        error_set(&error, "%s comes after a command's name, or before an agent's", *argv);
    print_line(PRINT_ERROR, "%s (see 'keymoat --help')", error.text);
    return STATUS_USAGE;
}

static int dispatch(char **argv)
{
    AUTO_FREE const struct command **commands = list_commands();

    if (!*argv) {
        print_help(stderr);
        return STATUS_USAGE;
    }
    if (strcmp(*argv, "--help") == 0 || strcmp(*argv, "-h") == 0 || strcmp(*argv, "help") == 0)
        return help(commands, argv + 1);
    if (strcmp(*argv, "--version") == 0) {
        puts(PACKAGE_STRING);
        return 0;
    }
    if (strcmp(*argv, "--complete") == 0) {
        complete_print(commands, argv + 1);
        return 0;
    }
    if (**argv == '-' && (*argv)[1])
        return execute_after_options(commands, argv);

    const struct command *command = find_command(commands, argv);

    if (!command)
        return STATUS_USAGE;
    return command_execute(command, command->is_agent ? argv : argv + match_name(command, argv));
}

/* Tables that a start does not need would take a tenth of it. */
static void prepare_openssl(void)
{
    OPENSSL_init_crypto(
        OPENSSL_INIT_NO_ADD_ALL_CIPHERS |         /* TLS has a provider's */
            OPENSSL_INIT_NO_LOAD_CRYPTO_STRINGS | /* we show only libssl's reasons */
            OPENSSL_INIT_NO_ATEXIT,               /* the kernel frees it sooner */
        NULL);

    /* The default generator is built on AES, and so has the provider list all its ciphers. This one
     * is as strong (NIST SP 800-90A). OpenSSL's configuration, read later, can still name another.
     */
    RAND_set_DRBG_type(NULL, "HASH-DRBG", NULL, NULL, "SHA256");
}

int main(int argc, char **argv)
{
    if (init_is_wanted(argc, argv))
        init_main(argv);
    if (prober_is_wanted(argc, argv))
        prober_main(argv);
    if (git_sign_is_wanted(argc, argv))
        return git_sign_main(argc, argv);

    privilege_hide_memory(true); /* the environment may hold secrets already */
    allocators_install();
    prepare_openssl();

    int status = dispatch(argc > 0 ? argv + 1 : argv);

    if (fflush(stdout) != 0 || ferror(stdout)) {
        print_line(PRINT_ERROR, "cannot write to standard output");
        return status ? status : STATUS_USAGE;
    }
    return status;
}
