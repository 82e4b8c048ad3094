/* From files, presets and options to a policy and its settings. */
#pragma once

#include "base/inputs.h"
#include "config/project_files.h"
#include "policy/policy.h"
#include "policy/sandbox_settings.h"
#include "policy/server_settings.h"
#include "registry/run_tool.h"

struct env_options {
    bool strict, passthrough;
    struct strings allow; /* --env-allow */
    struct strings set;   /* --env */
};

/* A tenant of --policy-dir (confinement.h). */
struct confined_tenant {
    const char *name, *file;
    const char *secrets_dir; /* absolute; or NULL */
};

struct policy_options {
    struct strings policies; /* -p */
    struct strings allows;   /* --allow */
    struct strings secrets;  /* --secret */
    struct strings pushes;   /* --push */
    struct strings reads;    /* --read */
    struct strings writes;   /* --write */
    struct strings denials;  /* --deny */
    struct env_options env;
    const char *learn;        /* --learn */
    bool ask;                 /* --ask */
    bool is_live;             /* the policy is a live run's own, and not a gateway's */
    bool makes_up_registries; /* for package presets, whose real settings may hold tokens */
    bool has_workload;        /* on this machine, with the working folder as its project */
    bool is_elsewhere;        /* another machine will enforce it, with its own CAs and tools */
    bool has_no_ssh_agent;    /* it is for `serve` or --remote, so `ssh` is refused */
    bool fixes_placeholders;  /* --fixed-placeholders */

    const struct confined_tenant *tenant; /* to whom all of the above applies; or NULL */

    /* The implicit policies (implicit.h). Either may be NULL. */
    const char *defaults;
    const struct project_files *project;
    bool is_review; /* `project` is not trusted yet, so nothing that it names is looked at */

    /* Gives `forge` rules the project's remotes (project/remotes.h). NULL if there is no project.
     */
    void (*list_remotes)(const char *state_folder, struct strings *remotes);
    const char *state_folder;

    /* A gateway loads `admit` apart from its tenants, so that neither fails for the other. */
    enum {
        ADMIT_WITH_REST,
        ADMIT_REFUSED, /* the gateway asks for no tokens */
        ADMIT_SKIPPED,
        ADMIT_ALONE, /* but for `upstream`, by which its keys are fetched */
    } admit;
    bool *has_admit; /* if it is not NULL, it is set when a file has that key */

    /* Either may be NULL. The load adds to them. */
    struct inputs *inputs;
    struct tool_answers *answers;
};

/* All that a load gives. */
struct config {
    struct policy *policy;
    struct sandbox_settings sandbox;
    struct server_settings server;
    struct strings named_files; /* the -p files that state a `name` */
    char *project_folder;       /* that of the project's policy, if it was loaded */
    bool has_defaults;
    bool lacks_project; /* the project has one that is not trusted; set by the caller */
    struct buf bundle;  /* what `policy` was compiled from, packed (bundle.h) */
};

/* Whether a -p names a file, and not a preset. */
bool config_names_file(const char *name);

/* Where the user's defaults are, or would be, for free(); or NULL if there is no home. */
MUST_USE char *config_defaults_path(void);

/* Reads no secret. The error reads `file:line:column: what is wrong`, or starts with the option. */
MUST_USE struct config *config_load(const struct policy_options *options, struct error *error);

void config_free(struct config *config);

static inline void config_free_at(struct config **config)
{
    config_free(*config);
}
#define AUTO_CONFIG CLEANUP(config_free_at)
