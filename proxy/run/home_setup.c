#include "run/home_setup.h"

#include <unistd.h>

#include "base/date.h"
#include "creds/binding.h"
#include "home/browser.h"
#include "home/file_access.h"
#include "mint/login_store.h"
#include "ssh/git_sign.h"
#include "tool_settings/npm_user.h"
#include "tool_settings/rc_files.h"
#include "tool_settings/ssh_config.h"
#include "tool_settings/ssh_setup.h"
#include "tool_settings/ssh_tools.h"
#include "tool_settings/version_pins.h"

/* Chromium's. NSS signs its trust with a key from the second, so that is new each time too. */
#define NSS_CERTIFICATES ".pki/nssdb/cert9.db"
#define NSS_KEYS         ".pki/nssdb/key4.db"

/* What the agent has written since the login is its own. An older file is of an earlier login,
 * though it may hold more than that, and so is kept. */
static bool give_file(const struct home *home, const cJSON *file, struct timespec made_at,
                      struct error *error)
{
    AUTO_FREE char *name = initial_files_lasting_name(home, file->string);
    AUTO_BUF struct buf old = {0};
    struct slice text = slice_of(cJSON_GetStringValue(file));
    struct stat info;

    if ((home_access_exists(home, name, &info) && !date_is_before(info.st_mtim, made_at)) ||
        (home_access_read(home, name, text.len, &old) && slice_equal(buf_slice(&old), text)))
        return true;
    return home_access_set_aside(home, name, ".old", error) &&
           home_access_write(home, name, text, error);
}

static bool give_logins(const struct home *home, const struct supervisor *supervisor,
                        struct error *error)
{
    const struct login_places *places = &supervisor->logins;

    FOR_EACH (login, supervisor->keyring->logins) {
        struct timespec made_at;
        AUTO_SECRET_JSON cJSON *files =
            places->shared && keyring_find_login(supervisor->keyring, (*login)->env)
                ? login_store_read_files(places->shared, *login, &made_at)
                : NULL;

        for (const cJSON *file = files ? files->child : NULL; file; file = file->next)
            if (!give_file(home, file, made_at, error))
                return false;
    }
    return true;
}

void home_setup_add_tools(struct home_setup *setup, struct view_builder *builder,
                          const struct denials *denials, const char *checkout,
                          const struct supervisor *supervisor, char *const *command)
{
    struct initial_files *files = &setup->home_files;
    char **path = variables_find(&supervisor->config->sandbox.variables.set, S("PATH"));

    version_pins_add(&(struct version_pins){builder, denials, builder->project, checkout, files,
                                            &setup->variables});
    rc_files_add(files, builder, command, path ? *path + strlen("PATH=") : getenv("PATH"),
                 supervisor->config->sandbox.ssh_hosts.count > 0);
    ssh_config_add_copies(files, builder);
    initial_files_start(files, NSS_CERTIFICATES);
    initial_files_start(files, NSS_KEYS);
}

void home_setup_add_roots(struct home_setup *setup, struct slice nss_database)
{
    buf_add(initial_files_start(&setup->home_files, NSS_CERTIFICATES), nss_database);
}

static bool add_user_files(struct home_setup *setup, const struct home *home,
                           struct view_builder *builder, const struct supervisor *supervisor,
                           const struct home_setup_context *context, struct error *error)
{
    const struct user_setup_request request = {
        .home = home,
        .project = builder->project,
        .state_folder = supervisor->state_folder,
        .sandbox = &supervisor->config->sandbox,
        .keyring = supervisor->keyring,
        .home_files = &setup->home_files,
        .granted = context->granted,
        .secrets = context->secrets,
        .denials = context->denials,
    };

    return context->is_login || user_setup_prepare(&setup->user, builder, &request, error);
}

/* An agent of the user's that is granted keeps its variable. */
static bool add_ssh_and_git(struct home_setup *setup, struct view_builder *builder,
                            const struct supervisor *supervisor,
                            const struct home_setup_context *context, struct error *error)
{
    const struct sandbox_settings *settings = &supervisor->config->sandbox;
    const struct ssh_setup_request ssh = {&settings->ssh_hosts, context->granted, builder,
                                          &setup->home_files};
    const struct git_user_request git = {context->granted, context->denials, supervisor->keyring,
                                         &setup->home_files,
                                         settings->agents.names.count && !context->is_login};

    if ((!context->is_login && !ssh_setup_read(&setup->ssh, &ssh, error)) ||
        !git_user_read(&setup->git, builder, &git, error))
        return false;
    if ((setup->ssh.count || buf_len(&setup->git.signing.signer.key)) &&
        !ssh_tools_is_granted(context->granted, getenv("SSH_AUTH_SOCK")))
        strings_add(&setup->variables, "SSH_AUTH_SOCK=" AGENT_SOCKET);
    return true;
}

bool home_setup_prepare(struct home_setup *setup, const struct home *home,
                        struct view_builder *builder, const struct supervisor *supervisor,
                        const struct home_setup_context *context, struct error *error)
{
    const struct agents *agents = &supervisor->config->sandbox.agents;

    /* A login is not live, so its link could lead back only to a port that is published already. */
    setup->is_login = context->is_login;
    setup->has_browser =
        context->is_login ? agents->login_port != 0 : agents->names.count || isatty(STDIN_FILENO);
    seed_changes_recover(home);
    initial_files_add_policy(&setup->home_files, &supervisor->config->sandbox, supervisor->keyring);
    return add_ssh_and_git(setup, builder, supervisor, context, error) &&
           npm_user_add_files(&setup->home_files, &setup->variables, builder, home,
                              setup->pnpm_store, error) &&
           add_user_files(setup, home, builder, supervisor, context, error) &&
           initial_files_write(&setup->home_files, home, supervisor->store, &builder->view,
                               error) &&
           seed_changes_begin(&setup->seed_changes, &setup->home_files, home, &builder->view,
                              error) &&
           git_user_update_home(&setup->git, home, error) && give_logins(home, supervisor, error);
}

void home_setup_add_to_plan(const struct home_setup *setup, struct sandbox_plan *plan)
{
    initial_files_add_to_plan(&setup->home_files, plan);
    git_user_add_to_plan(&setup->git, plan);
    user_setup_add_to_plan(&setup->user, plan);
    if (setup->has_browser)
        browser_add_to_plan(plan, !setup->is_login);
    FOR_EACH (variable, setup->variables)
        strings_add(&plan->variables, *variable);
}

void home_setup_free(struct home_setup *setup, const struct home *home)
{
    seed_changes_end(&setup->seed_changes, home);
    user_setup_free(&setup->user);
    initial_files_free(&setup->home_files);
    git_user_free(&setup->git);
    ssh_logins_free(&setup->ssh);
    strings_free(&setup->variables);
    free(setup->pnpm_store);
}
