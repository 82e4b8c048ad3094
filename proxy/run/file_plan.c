/* First all that is given, then all that is taken back, so that a protection beats any grant. */
#include "run/file_plan.h"

#include <errno.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "audit/file_names.h"
#include "base/bounds.h"
#include "base/file.h"
#include "base/path.h"
#include "base/print.h"
#include "confine/landlock.h"
#include "files/grants.h"
#include "files/private_files.h"
#include "files/repository.h"
#include "files/toolchain.h"
#include "frontend/remote_client.h"
#include "project/write_history.h"
#include "run/parent_folder.h"
#include "tool_settings/pnpm_store.h"

#define PASSWD     "/etc/passwd"
#define SPARE_HOME "/run/home" /* for a user who has none */

static bool find_folders(struct file_plan *files, const char *state_folder, struct error *error)
{
    struct view_builder *builder = &files->builder;
    const char *home = getenv("HOME");
    AUTO_RESOLVED_PATH struct resolved_path resolved = {0};

    if (!project_find(&files->project, state_folder, error))
        return false;
    builder->cwd = mem_strdup(files->project.cwd);
    builder->project = &files->project;
    builder->state_folder = state_folder;
    if (view_is_reserved(builder->cwd) || project_holds_home(builder->cwd))
        return error_set(error,
                         "the command may change its working folder, and %s holds too much for "
                         "that; change to a project's folder, or to an empty one",
                         builder->cwd);
    if (!home || home[0] != '/') {
        const struct passwd *user = getpwuid(getuid());

        home = user ? user->pw_dir : NULL;
    }
    if (home && home[0] == '/' && path_resolve(&resolved, home) &&
        !view_is_reserved(resolved.end)) {
        builder->home = mem_strdup(resolved.end);
        view_add_links(&builder->view, &resolved);
    }
    return project_register(&files->project, error) && project_enter(&files->project, error);
}

static bool add_home(struct file_plan *files, struct supervisor *supervisor,
                     const struct supervisor_options *options, struct error *error)
{
    struct view_builder *builder = &files->builder;
    AUTO_FREE char *runtime = mem_format("/run/user/%u", getuid());
    const struct home_choice choice = {options->state_folder, &files->project, options->home,
                                       &supervisor->config->sandbox.agents.names};

    supervisor_enter_project(supervisor, files->project.store);
    if (!home_open(&files->home, &choice, error))
        return false;
    files->home.path = mem_strdup(builder->home ? builder->home : SPARE_HOME);
    view_add(&builder->view, VIEW_HOME, files->home.path, files->home.folder);
    view_add(&builder->view, VIEW_PRIVATE, runtime, NULL);
    print_line(PRINT_DETAIL, "the private home is %s", files->home.folder);
    return true;
}

static bool protect_settings(struct view_builder *builder, const struct policy *policy,
                             const struct strings *granted, struct error *error)
{
    AUTO_FREE char *program = path_real("/proc/self/exe");

    FOR_EACH (path, *granted)
        if (!view_is_writable(view_at(&builder->view, *path)) &&
            !view_builder_protect(builder, *path, error))
            return false;
    if (program && !view_builder_protect(builder, program, error))
        return false;
    FOR_EACH (route, policy->routes)
        FOR_EACH (path, (*route)->ca_files)
            if (!view_builder_protect(builder, *path, error))
                return false;
    return true;
}

static bool note_writable(const struct view_builder *builder, struct error *error)
{
    FOR_EACH (entry, builder->view)
        if (view_is_writable(entry) &&
            !write_history_add(builder->state_folder, entry->path, error))
            return false;
    return true;
}

/* Later runs obey the user's defaults with no review, and whatever lies beside them to be included.
 */
static bool protect_defaults(struct view_builder *builder, struct error *error)
{
    AUTO_FREE char *file = config_defaults_path();
    AUTO_FREE char *folder = file ? path_parent(file) : NULL;

    return !file || file_is_absent(folder) ||
           (view_builder_protect(builder, folder, error) &&
            view_builder_protect(builder, file, error));
}

static void list_secrets(struct strings *secrets, const struct supervisor *supervisor,
                         const struct supervisor_options *options)
{
    /* Root owns these, and so needs no capability to read them. */
    static const char *const roots[] = {"/etc/shadow",
                                        "/etc/shadow-",
                                        "/etc/gshadow",
                                        "/etc/gshadow-",
                                        "/etc/ssl/private",
                                        "/etc/ssh/ssh_host_ecdsa_key",
                                        "/etc/ssh/ssh_host_ed25519_key",
                                        "/etc/ssh/ssh_host_rsa_key"};

    for (size_t i = 0; i < COUNT_OF(roots); i++)
        if (access(roots[i], R_OK) == 0)
            strings_add(secrets, roots[i]);
    strings_add(secrets, options->state_folder);
    strings_add(secrets, options->identity_folder);
    FOR_EACH (anchor, supervisor->config->server.audit.anchors)
        if (!anchor->is_syslog)
            strings_add(secrets, anchor->path);
    if (options->remote && options->remote->token.path)
        strings_add(secrets, options->remote->token.path);
    FOR_EACH (service, supervisor->policy->services)
        FOR_EACH (credential, (*service)->credentials)
            FOR_EACH (source, credential->sources)
                if (source->kind != SOURCE_COMMAND && source->kind != SOURCE_DOTENV &&
                    source->name[0] == '/')
                    strings_add(secrets, source->name);
    FOR_EACH (route, supervisor->policy->routes) {
        if ((*route)->client_cert) { /* which may hold a copy of the key */
            strings_add(secrets, (*route)->client_cert);
            strings_add(secrets, (*route)->client_key);
        }
    }
    if (supervisor->policy->proxy.password.kind == SOURCE_FILE)
        strings_add(secrets, supervisor->policy->proxy.password.name);
    FOR_EACH (file, supervisor->config->sandbox.files_with_passwords)
        strings_add(secrets, *file);
}

static bool hide(struct view_builder *builder, const struct strings *secrets, struct error *error)
{
    FOR_EACH (path, *secrets)
        if (!view_builder_hide(builder, *path, error))
            return false;
    return true;
}

/* uv and conda stop at a file of settings that they cannot open, so those read as empty. */
static void empty_settings(struct view *view, const struct policy *policy)
{
    FOR_EACH (service, policy->services) {
        FOR_EACH (credential, (*service)->credentials) {
            const struct secret_source *source = credential->sources.items;
            AUTO_FREE char *real = source && source->kind == SOURCE_SETTING && *source->name == '/'
                                       ? path_real(source->name)
                                       : NULL;
            const struct view_entry *entry = real ? view_at(view, real) : NULL;

            if (entry && entry->kind == VIEW_MASK && strcmp(entry->path, real) == 0)
                view_add(view, VIEW_MASK, real, "");
        }
    }
}

/* A mask covers only what exists, so where the command could see a log's later files, they go into
 * a folder that is hidden from the start. */
static bool hide_log(struct view_builder *builder, struct log_upkeep *upkeep, struct error *error)
{
    AUTO_FREE char *real = path_real(upkeep->path);
    AUTO_FREE char *annex = mem_format("%s" AUDIT_ANNEX, upkeep->path);
    struct stat info;

    upkeep->is_pinned =
        audit_log_is_file(upkeep->log) && real && view_is_hosts(view_above(&builder->view, real));
    if (upkeep->is_pinned && upkeep->settings->rotate_size && mkdir(annex, 0700) != 0 &&
        errno != EEXIST)
        return error_errno(error, "cannot create %s for the audit log's later files", annex);

    bool has_annex = lstat(annex, &info) == 0 && S_ISDIR(info.st_mode);

    if (upkeep->is_pinned && upkeep->settings->rotate_size && !has_annex)
        return error_set(error,
                         "the audit log's later files need a folder at %s; move away what is there",
                         annex);
    return view_builder_hide(builder, upkeep->path, error) &&
           (!has_annex || view_builder_hide(builder, annex, error));
}

/* A directory service, such as LDAP, cannot be asked from inside. So for a user who comes from one,
 * write PASSWD with one more line. */
static void list_user(struct buf *out)
{
    const struct passwd *user = getpwuid(getuid());
    AUTO_FREE char *start = user ? mem_format("\n%s:", user->pw_name) : NULL;
    AUTO_BUF struct buf listed = {0};
    struct error ignored;

    buf_add_byte(&listed, '\n');
    if (!user || !file_read(PASSWD, SANDBOX_CONFIG_MAX, &listed, &ignored) ||
        slice_contains(buf_slice(&listed), slice_of(start)))
        return;
    buf_format(out, "%s:x:%u:%u::%s:%s", user->pw_name, user->pw_uid, user->pw_gid, user->pw_dir,
               user->pw_shell);
    buf_add(out, buf_slice(&listed));
}

static bool protect_project(struct file_plan *files, const struct supervisor *supervisor,
                            const struct strings *granted, const struct file_plan_request *request,
                            struct error *error)
{
    const struct protection_request protection = {
        .project = &files->project,
        .policy = supervisor->policy,
        .sandbox = &supervisor->config->sandbox,
        .granted = granted,
        .run_id = supervisor->log_upkeep.run_id,
        .command = request->command[0],
        .user_ignores = buf_slice(&files->home_setup.git.ignore),
        .wants_undo = request->wants_undo,
    };

    keyring_list_variables(supervisor->keyring, &files->protection.secrets.placeholders);
    return protection_open(&files->protection, &files->builder, &protection, error);
}

/* A pattern that matches too much does no harm, so '[' is simply made to match anything. */
static void add_reported_name(struct file_plan *files, const char *path)
{
    AUTO_FREE char *trimmed =
        slice_dup((struct slice){path, strlen(path) - slice_ends(slice_of(path), S("/"))});
    char *pattern = mem_strdup(path_name(trimmed));

    for (char *bracket = pattern; (bracket = strchr(bracket, '['));)
        *bracket = '?';
    VEC_PUSH(files->reported_names, pattern);
}

static void list_reported_names(struct file_plan *files, const struct fs_rules *denied)
{
    FOR_EACH (rule, *denied)
        add_reported_name(files, rule->path);
    FOR_EACH (path, files->protection.secrets.sources)
        add_reported_name(files, *path);
}

/* The user's settings can bring more into view, such as their hooks. */
static bool prepare_home(struct file_plan *files, const struct supervisor *supervisor,
                         const struct home_setup_context *context, struct error *error)
{
    struct view_builder *builder = &files->builder;
    size_t count_before = builder->view.count;

    return home_setup_prepare(&files->home_setup, &files->home, builder, supervisor, context,
                              error) &&
           (builder->view.count == count_before || hide(builder, context->secrets, error));
}

bool file_plan_open(struct file_plan *files, struct supervisor *supervisor,
                    const struct supervisor_options *options,
                    const struct file_plan_request *request, struct error *error)
{
    CLEANUP(strings_free) struct strings secrets = {0};
    CLEANUP(private_files_free) struct private_files private = {0};
    const struct fs_policy *fs = &supervisor->config->sandbox.fs;
    struct view_builder *builder = &files->builder;

    private_files_search(&private);
    files->nested = fs->nested;
    builder->policy_folder = supervisor->config->project_folder;
    view_add_system(&builder->view);
    if (!find_folders(files, options->state_folder, error) ||
        !add_home(files, supervisor, options, error) ||
        !grants_add(builder, &fs->allow, options->state_folder, &files->granted, error) ||
        !note_writable(builder, error) || !checkout_open(&files->checkout, builder, error))
        return false;
    toolchain_add(builder, request->command[0], &secrets, &files->home_setup.variables);
    list_secrets(&secrets, supervisor, options);
    if (!pnpm_store_provide(&files->home_setup.pnpm_store, builder, &files->home,
                            supervisor->config->sandbox.has_npm_preset, error) ||
        !protect_settings(builder, supervisor->policy, &files->granted, error) ||
        !protect_defaults(builder, error) ||
        !repositories_protect(builder, fs->git, &files->granted, error) ||
        !hide(builder, &secrets, error) ||
        !denials_apply(&files->denials, builder, &files->project, &fs->deny, error) ||
        !hide_log(builder, &supervisor->log_upkeep, error))
        return false;
    if (fs->nested || landlock_abi() < LANDLOCK_ABI_SOCKETS)
        view_builder_hide_sockets(builder, &files->granted);
    home_setup_add_tools(&files->home_setup, builder, &files->denials, files->checkout.copy.files,
                         supervisor, request->command);
    if (!prepare_home(files, supervisor,
                      &(struct home_setup_context){&files->granted, &secrets, &files->denials,
                                                   options->is_login},
                      error) ||
        !protect_project(files, supervisor, &files->granted, request, error))
        return false;

    /* Last, for the search to have had its time. */
    strings_free(&secrets);
    private_files_list(&private, builder, &files->granted, &secrets);
    if (!hide(builder, &secrets, error) ||
        !agent_socket_open(&files->agent, &files->home_setup.git.signing.signer,
                           &files->home_setup.ssh, files->protection.snapshot.folder,
                           &builder->view, error))
        return false;
    empty_settings(&builder->view, supervisor->policy);
    if (checkout_is_copied(&files->checkout) || files->denials.count)
        git_user_keep_skip_marks(&files->home_setup.git);
    if (files->project.repository && fs->git == FS_GIT_PROTECT)
        git_user_spare_worktrees(&files->home_setup.git);
    list_reported_names(files, &fs->deny);
    checkout_show(&files->checkout, builder, &files->denials);
    parent_folder_seal(builder,
                       checkout_is_copied(&files->checkout) ? files->project.top : builder->cwd);
    view_finish(&builder->view);
    git_user_ignore_masks(&files->home_setup.git, builder, &files->protection.copies.masked);
    if (view_is_hosts(view_at(&builder->view, PASSWD)))
        list_user(&files->passwd);
    return checkout_finish(&files->checkout, &builder->view, error);
}

/* Tools must write in these folders. One that they could not goes back to its usual place. */
static void redirect_tool_folders(const struct file_plan *files, struct strings *variables)
{
    static const struct {
        const char *name, *usual;
    } folders[] = {
        {"BUN_INSTALL_CACHE_DIR", ".bun/install/cache"},
        {"CARGO_HOME", ".cargo"},
        {"CCACHE_DIR", ".cache/ccache"},
        {"DENO_DIR", ".cache/deno"},
        {"GOCACHE", ".cache/go-build"},
        {"GOMODCACHE", "go/pkg/mod"},
        {"GOPATH", "go"},
        {"GRADLE_USER_HOME", ".gradle"},
        {"NPM_CONFIG_CACHE", ".npm"},
        {"PIP_CACHE_DIR", ".cache/pip"},
        {"UV_CACHE_DIR", ".cache/uv"},
        {"XDG_CACHE_HOME", ".cache"},
        {"XDG_CONFIG_HOME", ".config"},
        {"XDG_DATA_HOME", ".local/share"},
        {"XDG_STATE_HOME", ".local/state"},
        {"YARN_CACHE_FOLDER", ".cache/yarn"},
        {"npm_config_cache", ".npm"},
    };

    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        const char *path = getenv(folders[i].name);

        if (path && path[0] == '/' && !variables_find(variables, slice_of(folders[i].name)) &&
            !path_is_within(path, files->home.path) &&
            !view_is_writable(view_at(&files->builder.view, path)))
            VEC_PUSH(*variables,
                     mem_format("%s=%s/%s", folders[i].name, files->home.path, folders[i].usual));
    }
}

void file_plan_apply(const struct file_plan *files, struct sandbox_plan *plan)
{
    const struct view *view = &files->builder.view;
    size_t kept = 0;

    plan->folder = files->builder.cwd;
    plan->nested = files->nested;
    plan->reported_names = files->reported_names;
    FOR_EACH (file, plan->files)
        if (path_is_within(file->path, SANDBOX_FOLDER) ||
            path_is_within(file->path, SANDBOX_HOME_FILES) ||
            view_is_hosts(view_at(view, file->path)))
            plan->files.items[kept++] = *file;
    plan->files.count = kept;
    home_setup_add_to_plan(&files->home_setup, plan);
    if (buf_len(&files->passwd))
        VEC_PUSH(plan->files, (struct sandbox_file){(char *)PASSWD, buf_slice(&files->passwd)});

    VEC_PUSH(plan->variables, mem_format("HOME=%s", files->home.path));
    VEC_PUSH(plan->variables, mem_format("PWD=%s", files->builder.cwd));
    strings_add(&plan->variables, "TMPDIR=" SANDBOX_TMPDIR);
    if (getenv("TMP") || getenv("TEMP")) {
        strings_add(&plan->variables, "TMP=" SANDBOX_TMPDIR);
        strings_add(&plan->variables, "TEMP=" SANDBOX_TMPDIR);
    }
    redirect_tool_folders(files, &plan->variables);
}

void file_plan_free(struct file_plan *files)
{
    agent_socket_close(&files->agent);
    checkout_close(&files->checkout);
    strings_free(&files->granted);
    view_free(&files->builder.view);
    mask_watch_free(&files->builder.masks);
    FOR_EACH (omission, files->builder.omissions)
        free(omission->text);
    free(files->builder.omissions.items);
    free(files->builder.cwd);
    free(files->builder.home);
    project_leave(&files->project);
    project_free(&files->project);
    home_setup_free(&files->home_setup, &files->home);
    home_free(&files->home);
    denials_free(&files->denials);
    protection_close(&files->protection);
    strings_free(&files->reported_names);
    buf_free(&files->passwd);
}
