#include "tool_settings/git_user.h"

#include "base/bounds.h"
#include "base/path.h"
#include "home/file_access.h"
#include "project/git_folder.h"
#include "tool_settings/git_config.h"
#include "tool_settings/settings_source.h"

#define PRIVATE_CONFIG ".gitconfig"
#define PRESETS_CONFIG ".config/git/config"
#define CONFIG         SANDBOX_FOLDER "/gitconfig"
#define IGNORE         SANDBOX_FOLDER "/gitignore"
#define ATTRIBUTES     SANDBOX_FOLDER "/gitattributes"

static void replace_text(struct buf *text, struct buf *fresh)
{
    buf_free(text);
    *text = *fresh;
    *fresh = (struct buf){0};
}

static char *value_of(const struct git_global *global, const char *key)
{
    const struct git_entry *entry = git_global_find(global, key);

    return entry && entry->value ? mem_strdup(entry->value) : NULL;
}

/* git reads only one such file, and keymoat adds to it. So it is copied even if it is in view. */
static void carry_ignore(struct git_user *user, const struct git_global *global,
                         const struct view_builder *builder, const struct keyring *keyring)
{
    AUTO_FREE char *in_place = git_inside_file(
        &user->ignore, builder, git_global_find(global, "core.excludesfile"), "git/ignore");

    if (in_place && in_place[0] == '/' &&
        !settings_source_read_exposed(builder, in_place, GIT_FILE_MAX, &user->ignore))
        buf_clear(&user->ignore);

    AUTO_FREE char *variable = mem_format("=%s", buf_string(&user->ignore));

    if (keyring_withholds(keyring, variable))
        buf_wipe(&user->ignore);
}

static void carry_settings(struct git_user *user, const struct git_global *global,
                           struct view_builder *builder, const struct git_user_request *request)
{
    const struct buf *presets = initial_files_find(request->home_files, PRESETS_CONFIG);
    AUTO_FREE char *attributes =
        git_inside_file(&user->attributes, builder, git_global_find(global, "core.attributesfile"),
                        "git/attributes");

    carry_ignore(user, global, builder, request->keyring);
    if (attributes || buf_len(&user->attributes))
        git_config_add(&user->config, "core.attributesFile", attributes ? attributes : ATTRIBUTES);
    git_inside_settings(&(struct git_inside){global, request->keyring, request->denials,
                                             presets ? buf_slice(presets) : S(""), builder,
                                             &user->config, &user->copies});
}

void git_user_keep_ssh_remotes(struct initial_files *home_files, const char *host)
{
    struct buf *presets = initial_files_find(home_files, PRESETS_CONFIG), fresh = {0};
    AUTO_FREE char *rewrite =
        mem_format("[url \"https://%s/\"]\ninsteadOf = \"git@%s:\"\ninsteadOf = ssh://git@%s/\n",
                   host, host, host);
    const char *text = presets ? buf_string(presets) : "", *found = strstr(text, rewrite);

    if (!presets || !found)
        return;
    buf_format(&fresh, "%.*s%s", (int)(found - text), text, found + strlen(rewrite));
    replace_text(presets, &fresh);
}

bool git_user_read(struct git_user *user, struct view_builder *builder,
                   const struct git_user_request *request, struct error *error)
{
    CLEANUP(git_global_free) struct git_global global = {0};
    struct buf *existing = initial_files_find(request->home_files, PRIVATE_CONFIG), fresh = {0};

    if (existing) {
        git_config_include(&fresh, buf_slice(existing), CONFIG);
        replace_text(existing, &fresh);
    }
    git_config_add(&user->config, "core.excludesFile", IGNORE);
    if (!builder->home)
        return true;
    git_global_read(&global, builder);
    user->name = value_of(&global, "user.name");
    user->email = value_of(&global, "user.email");
    carry_settings(user, &global, builder, request);
    return git_signing_read(&user->signing, &user->config, builder,
                            &(struct git_signing_request){&global, builder->project,
                                                          request->granted, request->is_for_agent},
                            error);
}

/* The identity is written out too, since `git config --global user.name` follows no include. */
bool git_user_update_home(const struct git_user *user, const struct home *home, struct error *error)
{
    AUTO_FREE char *name = initial_files_lasting_name(home, PRIVATE_CONFIG);
    AUTO_BUF struct buf old = {0}, included = {0}, named = {0}, fresh = {0};
    bool is_known = home_access_read(home, name, GIT_FILE_MAX, &old);

    git_config_include(&included, is_known ? buf_slice(&old) : S(""), CONFIG);
    git_config_follow_user(&named, buf_slice(&included), "name", user->name);
    git_config_follow_user(&fresh, buf_slice(&named), "email", user->email);
    if (is_known && slice_equal(buf_slice(&old), buf_slice(&fresh)))
        return true;
    return (is_known || home_access_set_aside(home, name, ".old", error)) &&
           home_access_write(home, name, buf_slice(&fresh), error);
}

/* The top of the repository that `path` is in, or else that of the project. For free(). */
static char *project_of(const struct view_builder *builder, const char *path)
{
    char *folder = path_parent(path);

    for (const struct view_entry *entry; (entry = view_at(&builder->view, folder)) &&
                                         (view_is_hosts(entry) || entry->kind == VIEW_COPY);) {
        AUTO_FREE char *tried = folder, *git_folder = git_folder_of(folder);

        if (git_folder)
            return mem_strdup(tried);
        folder = path_parent(tried);
    }
    free(folder);
    return mem_strdup(builder->project->repository ? builder->project->top : builder->cwd);
}

static void ignore_path(struct buf *out, const struct view_builder *builder, const char *path)
{
    AUTO_FREE char *top = project_of(builder, path);

    if (!path_is_within(path, top))
        return;
    for (const char *at = path + strlen(top); *at; at++)
        buf_format(out, "%s%c", strchr("\\*?[ ", *at) ? "\\" : "", *at == '\n' ? '?' : *at);
    buf_add_byte(out, '\n');
}

/* `git add -A` would fail on a mask. On a masked copy it would be worse: git would start to
 * track the file, and the user's next commit would have its real content. The masks come last, so
 * that no `!` of the user's brings one back. */
void git_user_ignore_masks(struct git_user *user, const struct view_builder *builder,
                           const struct strings *masked_copies)
{
    if (buf_len(&user->ignore))
        buf_add_byte(&user->ignore, '\n');
    FOR_EACH (entry, builder->view)
        if (entry->kind == VIEW_MASK ||
            (view_is_substitute(entry) && !path_is_within(builder->cwd, entry->path)))
            ignore_path(&user->ignore, builder, entry->path);
    FOR_EACH (path, *masked_copies)
        ignore_path(&user->ignore, builder, *path);
}

void git_user_spare_worktrees(struct git_user *user)
{
    git_config_add(&user->config, "gc.reflogExpire", "never");
    git_config_add(&user->config, "gc.reflogExpireUnreachable", "never");
    git_config_add(&user->config, "gc.worktreePruneExpire", "never");
}

void git_user_keep_skip_marks(struct git_user *user)
{
    git_config_add(&user->config, "sparse.expectFilesOutsideOfPatterns", "true");
}

void git_user_add_to_plan(const struct git_user *user, struct sandbox_plan *plan)
{
    VEC_PUSH(plan->files, (struct sandbox_file){(char *)CONFIG, buf_slice(&user->config)});
    VEC_PUSH(plan->files, (struct sandbox_file){(char *)IGNORE, buf_slice(&user->ignore)});
    if (buf_len(&user->attributes))
        VEC_PUSH(plan->files,
                 (struct sandbox_file){(char *)ATTRIBUTES, buf_slice(&user->attributes)});
    FOR_EACH (copy, user->copies)
        VEC_PUSH(plan->files, (struct sandbox_file){copy->path, buf_slice(&copy->text)});
    if (buf_len(&user->signing.script))
        VEC_PUSH(plan->files, (struct sandbox_file){(char *)GIT_SIGNING_SCRIPT,
                                                    buf_slice(&user->signing.script)});
}

void git_user_free(struct git_user *user)
{
    buf_free(&user->config);
    buf_free(&user->ignore);
    buf_free(&user->attributes);
    git_copies_free(&user->copies);
    git_signing_free(&user->signing);
    free(user->name);
    free(user->email);
}
