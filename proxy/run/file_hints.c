#include "run/file_hints.h"

#include <unistd.h>

#include "base/bounds.h"
#include "base/escape.h"
#include "base/exit_status.h"
#include "base/print.h"
#include "project/host_file.h"

#define OUTSIDE   "%s could not be written, because it is outside the project; "
#define READ_ONLY "a write in %s failed, because that is shown read-only; "
#define BUSY      "%s could not be removed, renamed or replaced, because "

char *file_hint_beside_project(const struct file_plan *files, const char *path)
{
    AUTO_FREE char *folder = path_parent(path);
    const char *grant = host_file_state(path).mode ? path : folder;

    if (checkout_is_copied(&files->checkout) && path_is_within(path, files->project.top))
        return mem_format(
            "%s could not be changed, because it is outside the working folder; "
            "start in %s, or add --write with that folder. If git stopped there, 'git status' "
            "shows how far it had come",
            path, files->project.top);

    /* The root is beside few projects, and tools that try a place there usually cope. */
    if (view_is_reserved(path) || (strcmp(folder, "/") == 0 && strchr(files->builder.cwd + 1, '/')))
        return NULL;

    /* pnpm tries such a file in each folder above the project, to find a place for its store. */
    if (slice_starts(slice_of(path_name(path)), S("_tmp_")))
        return NULL;
    if (project_holds_home(grant))
        return mem_format(OUTSIDE "make it outside the sandbox, and add --write %s", path,
                          shell_word_of(path).text);
    return mem_format(OUTSIDE "add --write %s", path, shell_word_of(grant).text);
}

static bool is_pinned(const struct view *view, const char *path)
{
    FOR_EACH (entry, *view)
        if (entry->kind == VIEW_PIN && strcmp(entry->path, path) == 0)
            return true;
    return false;
}

static bool is_protected_by_policy(const struct file_plan *files, const char *path)
{
    FOR_EACH (file, files->builder.masks)
        if (file->kind != VIEW_PIN && strcmp(file->path, path) == 0)
            return true;
    return denials_match(&files->denials, path);
}

char *file_hint_read_only(const struct file_plan *files, const char *path)
{
    const struct area *grant = areas_at(&files->protection.snapshot.record.areas, path);

    if (access(path, W_OK) != 0 || is_protected_by_policy(files, path))
        return NULL;
    if (grant && grant->state.kind == AREA_READ)
        return mem_format(READ_ONLY "add --write %s", path, shell_word_of(grant->path).text);
    return mem_format(READ_ONLY "what is there is used outside too, so change it from outside the "
                                "sandbox, or install into the project",
                      path);
}

char *file_hint_mount_point(const struct file_plan *files, const char *path)
{
    const struct record *record = &files->protection.snapshot.record;
    const struct area *mount = areas_at(&record->mounts, path);
    const struct area *grant = areas_at(&record->areas, path);
    bool is_ours = mount && strcmp(mount->path, path) == 0;
    AUTO_FREE char *folder = path_parent(path);

    if (is_protected_by_policy(files, path))
        return mem_format(BUSY "the policy protects it; do that outside the sandbox", path);
    if (is_ours && mount->state.kind == AREA_HIDDEN)
        return mem_format(BUSY "it is hidden as a secret; add --write %s", path,
                          shell_word_of(path).text);
    if (is_ours && strings_contain(&files->protection.copies.masked, path))
        return mem_format(BUSY "it is a masked copy; write to it in place, or add --write %s", path,
                          shell_word_of(path).text);
    if (is_ours && mount->state.kind == AREA_COPY)
        return mem_format(BUSY "changes to it are held; edit it in place, or add --write %s", path,
                          shell_word_of(path).text);
    if (is_ours || is_pinned(&files->builder.view, path))
        return mem_format(BUSY "it leads to protected files; do that outside the sandbox", path);
    if (grant && strcmp(grant->path, path) == 0 && !project_holds_home(folder))
        return mem_format(BUSY "it is granted without its folder; add --write %s", path,
                          shell_word_of(folder).text);
    return NULL;
}

void file_hints_report(const struct file_plan *files, int status)
{
    size_t count = 0;

    if (status == 0 || status == STATUS_RUN_FAILED || status > STATUS_SIGNAL_BASE)
        return;
    FOR_EACH (omission, files->builder.omissions)
        if (omission->may_cause_failure && count++ < REPORT_LINES_MAX)
            print_line(PRINT_NOTICE, "%s", omission->text);
}
