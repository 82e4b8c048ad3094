/* What a policy says of the sandbox: the workload's variables, files, home and limits. These are
 * never sent to a worker. Their source locations point into the labels of the policy. */
#pragma once

#include "base/resource_limits.h"
#include "policy/agent.h"
#include "policy/fs.h"
#include "policy/home_file.h"
#include "policy/ssh_host.h"
#include "policy/user_files.h"
#include "redact/variables.h"

/* Zeroed, it is empty. */
struct sandbox_settings {
    struct variable_rules variables;
    struct agents agents;
    VEC(struct home_file) home_files;
    VEC(struct user_files) user_files;
    bool hides_user_files; /* `user_files: off` */
    bool has_npm_preset;

    /* Outer variables that are withheld, as they would override a home file or a placeholder. */
    struct strings superseded;

    struct fs_policy fs;
    struct resource_limits limits;
    struct strings published; /* ports, each as for --publish */
    struct ssh_hosts ssh_hosts;

    /* The policy files that were read, as they were named. The workload must not change them. */
    struct strings policy_files;

    /* The real paths of the policy files that hold a password. The workload must not see them. */
    struct strings files_with_passwords;
};

void sandbox_settings_free(struct sandbox_settings *settings);
