#include "files/protection.h"

#include "base/file.h"
#include "base/path.h"
#include "config/load.h"
#include "files/hard_links.h"
#include "files/held_mounts.h"
#include "files/secret_mounts.h"
#include "project/git_folder.h"
#include "project/held_files.h"

/* Whether a grant names a held file or folder, or something in one. */
static bool names_held_path(const char *path, const struct project *project)
{
    AUTO_FREE char *parent = path_parent(path), *head = git_resolve(parent, S("HEAD"));

    if (path_is_within(project->cwd, path) || held_is_exception(path))
        return false;
    return held_by_name(path) || (head && held_in_git_folder(path_name(path))) ||
           names_held_path(parent, project);
}

static void add_areas(struct areas *areas, const struct view_builder *builder,
                      const struct protection_request *request)
{
    FOR_EACH (entry, builder->view) {
        if (entry->kind == VIEW_MASK)
            areas_add(areas, AREA_HIDDEN, entry->path);
        else if (view_is_hosts(entry) && strings_contain(request->granted, entry->path))
            areas_add(areas,
                      entry->kind == VIEW_READ                         ? AREA_READ
                      : names_held_path(entry->path, request->project) ? AREA_DIRECT
                                                                       : AREA_WRITE,
                      entry->path);
    }
}

static void add_policy(struct record *record, const char *cwd, const char *path)
{
    AUTO_FREE char *absolute = path[0] == '/' ? mem_strdup(path) : mem_format("%s/%s", cwd, path);

    file_list_put(&record->policies, absolute, (struct file_state){0});
}

/* A dotenv file that is absent is held like a policy, or the workload could choose the next token.
 * So are the user's defaults, whether or not this run has loaded them. */
static void add_settings(struct protection *protection, const struct protection_request *request)
{
    struct record *record = &protection->snapshot.record;
    AUTO_FREE char *defaults = config_defaults_path();

    if (defaults)
        add_policy(record, request->project->cwd, defaults);
    FOR_EACH (path, request->sandbox->policy_files)
        add_policy(record, request->project->cwd, *path);
    FOR_EACH (service, request->policy->services) {
        FOR_EACH (credential, (*service)->credentials) {
            FOR_EACH (source, credential->sources) {
                if (source->kind != SOURCE_DOTENV)
                    continue;
                VEC_PUSH(protection->secrets.sources, path_destination(source->name));
                if (file_is_absent(source->name))
                    add_policy(record, request->project->cwd, source->name);
            }
        }
    }
}

bool protection_open(struct protection *protection, struct view_builder *builder,
                     const struct protection_request *request, struct error *error)
{
    CLEANUP(secret_candidates_free) struct secret_candidates candidates = {0};
    const struct fs_policy *fs = &request->sandbox->fs;
    struct snapshot *snapshot = &protection->snapshot;
    struct record *record = &snapshot->record;

    if (!snapshot_open(snapshot, request->project, request->run_id, request->command, error))
        return false;
    record->facts.flags = (fs->git == FS_GIT_WRITABLE ? 0 : RECORD_HOLDS_GIT) |
                          (request->wants_undo ? RECORD_HAS_UNDO : 0);
    record->user_ignores = slice_dup(request->user_ignores);
    protection->secrets.shows_all = fs->shows_secrets;
    add_areas(&record->areas, builder, request);
    add_settings(protection, request);
    snapshot_scan(snapshot, request->project);
    return hard_links_break(&snapshot->latest.files, builder, request->granted,
                            request->project->store, error) &&
           secret_mounts_find(&candidates, protection, builder, error) &&
           copies_open(&protection->copies, snapshot, &builder->view, error) &&
           held_mounts_add(protection, builder, error) &&
           secret_mounts_add(&candidates, protection, builder, request->project, error);
}

void protection_close(struct protection *protection)
{
    copies_close(&protection->copies);
    secrets_free(&protection->secrets);
    snapshot_close(&protection->snapshot);
}
