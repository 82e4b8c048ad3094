/* keymoat: an egress and credential-injecting proxy for AI agents. This file picks the command. */
#include "config.h"

#include <openssl/crypto.h>
#include <stdio.h>

#include "base/allocators.h"
#include "base/escape.h"
#include "base/exit_status.h"
#include "base/print.h"
#include "cli/complete.h"
#include "confine/privilege.h"
#include "sandbox/init.h"
#include "score/prober.h"

/* clang-format off */
static const struct command *const commands[] = {
    &command_run,
    &command_serve,
    &command_gate,
    &command_token,
    &command_probe,
    &command_env,
    &command_changes,
    &command_accept,
    &command_undo,
    &command_allow,
    &command_approve,
    &command_ps,
    &command_login,
    &command_logout,
    &command_homes,
    &command_check,
    &command_explain,
    &command_presets,
    &command_audit_show,
    &command_audit_report,
    &command_audit_replay,
    &command_audit_verify,
    &command_doctor,
    &command_score,
    NULL,
};
/* clang-format on */

static void print_help(FILE *out)
{
    fputs("Usage: keymoat COMMAND [OPTIONS]\n\n"
          "Lets a program use the network and real credentials without being trusted with either."
          "\n\nCommands:\n",
          out);
    for (const struct command *const *command = commands; *command; command++)
        fprintf(out, "  %-14s %s\n", (*command)->name, (*command)->summary);
    fputs("\nExample:\n"
          "  keymoat run --secret GH_TOKEN@api.github.com -- gh api user\n\n"
          "'keymoat COMMAND --help' lists a command's options.\n",
          out);
}

/* What follows the command's name in `argv`, or NULL if `argv` does not start with it. */
static char **after_name(const struct command *command, char **argv)
{
    for (struct slice name = slice_of(command->name), word; name.len; argv++) {
        slice_split(&name, ' ', &word);
        if (!slice_equal(word, slice_of(*argv)))
            return NULL;
    }
    return argv;
}

static int dispatch(char **argv)
{
    struct nearest nearest = {.word = slice_of(*argv)};

    if (!*argv) {
        print_help(stderr);
        return STATUS_USAGE;
    }
    if (strcmp(*argv, "--help") == 0 || strcmp(*argv, "-h") == 0 || strcmp(*argv, "help") == 0) {
        print_help(stdout);
        return 0;
    }
    if (strcmp(*argv, "--version") == 0) {
        puts(PACKAGE_STRING);
        return 0;
    }
    if (strcmp(*argv, "--complete") == 0) {
        complete_print(commands, argv + 1);
        return 0;
    }
    for (const struct command *const *command = commands; *command; command++) {
        char **rest = after_name(*command, argv);

        if (rest)
            return command_execute(*command, rest);
        if (slice_contains(slice_of((*command)->name), nearest.word))
            nearest = (struct nearest){.word = nearest.word, .best = (*command)->name};
        nearest_offer(&nearest, (*command)->name);
    }
    if (nearest.best)
        print_line(PRINT_ERROR, "unknown command '%s'; did you mean '%s'?", *argv, nearest.best);
    else
        print_line(PRINT_ERROR, "unknown command '%s' (see 'keymoat --help')", *argv);
    return STATUS_USAGE;
}

int main(int argc, char **argv)
{
    if (init_is_wanted(argc, argv))
        init_main(argv);
    if (prober_is_wanted(argc, argv))
        prober_main(argv);

    privilege_hide_memory(true); /* the environment may hold secrets already */
    allocators_install();
    OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, NULL); /* the kernel frees it all sooner */

    int status = dispatch(argc > 0 ? argv + 1 : argv);

    if (fflush(stdout) != 0 || ferror(stdout)) {
        print_line(PRINT_ERROR, "cannot write to standard output");
        return status ? status : STATUS_USAGE;
    }
    return status;
}
