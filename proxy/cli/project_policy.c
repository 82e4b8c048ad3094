#include "cli/project_policy.h"

#include <unistd.h>

#include "base/escape.h"
#include "base/file.h"
#include "base/print.h"
#include "project/host_file.h"
#include "project_policy/describe.h"
#include "project_policy/read.h"
#include "tty/ask_user.h"

const struct option_spec project_option_specs[] = {
    {"project", 0, OPTION_FLAG, ARGUMENT(project), NULL,
     "load keymoat.yaml and your defaults (default: if no policy is named)"},
    {"no-project", 0, OPTION_FLAG, ARGUMENT(no_project), NULL, "load neither of those"},
    {0},
};

/* A command line that says what is allowed must not gain the project's keys. */
bool project_policy_is_wanted(const struct arguments *arguments)
{
    const struct policy_options *policy = &arguments->policy;
    bool names_policy = policy->policies.count || policy->allows.count || policy->secrets.count ||
                        policy->learn || arguments->remote.urls.count;

    return !arguments->no_project && (arguments->project || !names_policy);
}

bool project_policy_show(const struct policy_trust *trust, struct project_files *present,
                         struct buf *out, struct error *error)
{
    bool is_removed = !host_file_state(trust->path).mode;
    AUTO_CONFIG struct config *config = NULL;

    present->folder = mem_strdup(trust->files.folder);
    if (!is_removed && (!project_policy_read_all(present, error) ||
                        !(config = project_policy_review(present, error))))
        return false;
    if (trust->state == TRUST_OUTDATED && trust->files.count) {
        buf_add(out, S("Since you trusted it, the project's policy has changed:\n"));
        project_policy_describe_change(out, &trust->files, present, trust->project.store);
        buf_add_byte(out, '\n');
    }
    escape_printable(out, slice_of(trust->path));
    buf_add(out, is_removed ? S(" has been removed.\n") : S(" grants this.\n"));
    if (config)
        project_policy_describe(out, present, config);
    return true;
}

bool project_policy_confirm(const struct project_files *shown)
{
    return ask_user(shown->count ? "trust it? [y/N]" : "do without it from now on? [y/N]",
                    (const char *[]){"yes", NULL}) == 'y';
}

bool project_policy_accept(struct policy_trust *trust, const struct project_files *shown,
                           struct error *error)
{
    AUTO_STORE struct store store = STORE_CLOSED;

    if (!policy_trust_lock(trust, &store, error))
        return false;
    if (!policy_trust_is_on_disk(trust, shown))
        return error_set(error, "%s: it has changed again meanwhile; run 'keymoat trust'",
                         trust->path);
    if (!policy_trust_give(trust, &store, shown, error))
        return false;
    store_close(&store);
    return policy_trust_lock(trust, &store, error);
}

/* Nobody is asked about what a running workload may have written: a yes comes too easily at the
 * start of another run. */
static bool offer(struct policy_trust *trust, const char *state_folder, struct error *error)
{
    AUTO_PROJECT_FILES struct project_files present = {0};
    AUTO_BUF struct buf text = {0};

    if (!project_policy_show(trust, &present, &text, error))
        return false;
    if (policy_trust_is_pending(trust, state_folder, &present))
        return error_set(error,
                         "%s: it has changed during a run that may have written it; review it "
                         "with 'keymoat trust'",
                         trust->path);
    return !fd_write_all(STDERR_FILENO, buf_slice(&text)) || !project_policy_confirm(&present) ||
           project_policy_accept(trust, &present, error);
}

/* A workload can make a repository of any folder, and so take it out of its project. To obey the
 * outer policy would give that repository's remotes the outer project's keys. */
static bool check_not_nested(const struct policy_trust *trust, const char *state_folder,
                             struct error *error)
{
    AUTO_FREE char *outer = policy_trust_find_outer(trust, state_folder);

    return !outer ||
           error_set(error,
                     "%s: it is a project of its own, where what %s/" PROJECT_POLICY_NAME
                     " denies would not apply; start from there, or give this one a policy by "
                     "'keymoat %s', or do without by --no-project",
                     trust->project.top, outer, trust->state == TRUST_NO_POLICY ? "init" : "trust");
}

static bool settle_trust(struct policy_trust *trust, const char *state_folder, struct error *error)
{
    bool is_in_doubt = trust->state == TRUST_NEVER_GIVEN || trust->state == TRUST_OUTDATED;

    if (is_in_doubt && can_ask_user() && !offer(trust, state_folder, error))
        print_located(error->text);
    if ((trust->state == TRUST_NO_POLICY || trust->state == TRUST_NEVER_GIVEN) &&
        !check_not_nested(trust, state_folder, error))
        return false;
    if (trust->state == TRUST_NEVER_GIVEN)
        print_line(PRINT_ERROR,
                   "%s is not trusted, and so is not obeyed; review it with 'keymoat trust'",
                   trust->path);
    return trust->state != TRUST_OUTDATED ||
           error_set(error,
                     "%s: the project's policy is not as you trusted it; review the change with "
                     "'keymoat trust', or do without it by --no-project",
                     trust->path);
}

struct config *project_policy_load(const struct arguments *arguments,
                                   const struct policy_options *options, struct error *error)
{
    if (arguments->project && arguments->no_project) {
        error_set(error, "--project: it contradicts --no-project; give only one");
        return NULL;
    }
    if (!project_policy_is_wanted(arguments))
        return config_load(options, error);

    struct policy_options all = *options;
    AUTO_FREE char *defaults = config_defaults_path();
    AUTO_POLICY_TRUST struct policy_trust trust = {0};
    struct stat info;

    if (options->state_folder && (!policy_trust_find(&trust, options->state_folder, ".", error) ||
                                  !settle_trust(&trust, options->state_folder, error)))
        return NULL;
    if (defaults && lstat(defaults, &info) == 0) {
        all.defaults = defaults;
        print_line(PRINT_DETAIL, "your defaults are %s", defaults);
    }
    if (trust.state == TRUST_GIVEN) {
        all.project = &trust.files;
        print_line(PRINT_DETAIL, "the project's policy is %s", trust.path);
    }

    struct config *config = config_load(&all, error);

    if (config)
        config->lacks_project = trust.state == TRUST_NEVER_GIVEN;
    return config;
}
