/* Commands and their options: one description of each serves parsing, help, completion and the
 * man page. */
#pragma once

#include "config/load.h"
#include "run/remote_setup.h"
#include "store/settings.h"

/* All that any command line can say. Strings outside `struct strings` point into argv. */
struct arguments {
    struct policy_options policy;
    const char *audit, *state, *identity;
    const char *head;
    struct strings public_keys, labels;
    const char *since, *format, *output;
    struct strings hosts;
    const char *limits[RESOURCE_COUNT];
    struct strings publish;
    const char *admin, *drain;
    const char *gate, *export;
    const char *policy_dir, *secrets_dir, *tenant;
    const char *listen, *tls_cert, *tls_key, *client_limit;
    struct remote_options remote;
    struct strings balancers;
    struct store_options store;
    const char *token_policy, *client, *ttl;
    struct strings session;
    const char *body, *content_type, *content_encoding;
    const char *ask_timeout, *ask_url;
    struct strings compose;
    const char *run_id;
    const char *home;
    const char *image;
    struct strings credentials;
    VEC(char *) operands; /* followed by NULL */

    bool clipboard, live, sealed, shell, null, pod, tokens;
    bool list, once, for_run, save, no, keys;
    bool this_request, reads, whole_host;
    bool no_self, take_over;
    bool any_user, behind_tls, plain_socks;
    bool merge;
    bool undo;
    bool follow, denied;
    bool diff, no_snapshot;
    bool best_effort, fail_closed;
    bool here, prune;
    bool keep_secrets;
    bool is_agent; /* the command is an agent's, and not `run` itself */
    bool project, no_project, yes, show, revoke;
    bool json, quiet, verbose;
};

struct option_spec {
    const char *name; /* without its dashes; NULL ends a list */
    char letter;      /* or 0 */
    enum {
        OPTION_FLAG,     /* sets a bool */
        OPTION_VALUE,    /* sets a const char *, once */
        OPTION_REPEATED, /* adds to a struct strings */
    } kind;
    size_t offset; /* in struct arguments */
    const char *value_name, *help;
};

#define ARGUMENT(member) offsetof(struct arguments, member)

/* Lists that several commands share. */
extern const struct option_spec policy_option_specs[], state_option_specs[], json_option_specs[],
    remote_option_specs[], store_option_specs[], run_option_specs[];

struct command {
    const char *name; /* one word, or two */
    const char *operands, *summary, *example;
    const struct option_spec *options[9];
    bool wraps_command; /* the first operand ends keymoat's options */
    bool is_agent;      /* its name is that operand, so its options come before its name */
    int usage_status;
    int (*run)(const struct arguments *arguments);
};

extern const struct command command_run;
extern const struct command command_claude, command_codex, command_gemini, command_opencode,
    command_copilot;
extern const struct command command_init;
extern const struct command command_trust;
extern const struct command command_serve;
extern const struct command command_gate;
extern const struct command command_connect;
extern const struct command command_token;
extern const struct command command_revoke;
extern const struct command command_probe;
extern const struct command command_env;
extern const struct command command_inject;
extern const struct command command_changes;
extern const struct command command_accept;
extern const struct command command_undo;
extern const struct command command_allow;
extern const struct command command_approve;
extern const struct command command_ps;
extern const struct command command_exec;
extern const struct command command_publish;
extern const struct command command_login;
extern const struct command command_logout;
extern const struct command command_homes;
extern const struct command command_check;
extern const struct command command_explain;
extern const struct command command_presets;
extern const struct command command_audit_show;
extern const struct command command_audit_report;
extern const struct command command_audit_replay;
extern const struct command command_audit_verify;
extern const struct command command_doctor;
extern const struct command command_score;

/* A command's options in turn, from index 0 until NULL. */
const struct option_spec *command_option_at(const struct command *command, size_t index);

/* `word` is --name, --name=VALUE, -x or -xVALUE. `value` is set if it holds one. */
const struct option_spec *command_find_option(const struct command *command, const char *word,
                                              const char **value, struct error *error);

/* What follows the options at the start of `argv`. An unknown one is taken to have no value. */
char **command_skip_options(const struct command *command, char **argv);

void command_print_help(const struct command *command);

/* Parse what follows the command's name, or for an agent's command all of the line. Run it, and
 * return the exit status. */
int command_execute(const struct command *command, char **argv);
