#include "files/view_builder.h"

#include <dirent.h>
#include <errno.h>
#include <sys/stat.h>

#include "base/bounds.h"
#include "base/dir_walk.h"
#include "base/file.h"
#include "base/path.h"
#include "base/print.h"
#include "project/write_history.h"
#include "redact/secret_files.h"

bool view_builder_may_mask(const char *real)
{
    return secret_file_kind(real) || strstr(real, "/.git/");
}

bool view_builder_may_choose(const struct view_builder *builder, const char *chooser,
                             const char *real)
{
    CLEANUP(write_history_free)
    struct write_history history = {.state_folder = builder->state_folder};
    const char *folder = write_history_find(&history, chooser);

    return !folder || (path_is_within(real, folder) && !view_builder_may_mask(real));
}

const char *view_builder_doubtful_link(const struct view_builder *builder,
                                       const struct resolved_path *resolved)
{
    FOR_EACH (step, resolved->steps)
        if (step->target &&
            (path_is_within(step->path, builder->cwd) ||
             (builder->policy_folder && path_is_within(step->path, builder->policy_folder)) ||
             view_is_writable(view_above(&builder->view, step->path)) ||
             (resolved->end && !view_builder_may_choose(builder, step->path, resolved->end))))
            return step->path;
    return NULL;
}

void view_builder_omit(struct view_builder *builder, char *text, bool may_cause_failure)
{
    VEC_PUSH(builder->omissions, (struct omission){text, may_cause_failure});
}

void view_builder_warn(struct view_builder *builder, char *text)
{
    print_line(PRINT_NOTICE, "%s", text);
    view_builder_omit(builder, text, false);
}

static bool shows_link(const struct view *view, const char *path)
{
    FOR_EACH (entry, *view)
        if (entry->kind == VIEW_LINK && strcmp(entry->path, path) == 0)
            return true;
    return view_is_hosts(view_at(view, path));
}

char *view_builder_find_missing(const struct view_builder *builder, const char *path)
{
    AUTO_RESOLVED_PATH struct resolved_path resolved;
    bool leads_on = path_resolve(&resolved, path) || errno == ENOENT;

    FOR_EACH (step, resolved.steps)
        if (step->target && !shows_link(&builder->view, step->path))
            return mem_strdup(step->path);
    return leads_on && view_is_hosts(view_at(&builder->view, resolved.end)) ? NULL
                                                                            : STEAL(resolved.end);
}

bool view_builder_shows(const struct view_builder *builder, const char *path)
{
    AUTO_FREE char *missing = view_builder_find_missing(builder, path);

    return !missing;
}

static bool watch(struct view_builder *builder, enum view_kind kind, const char *path,
                  struct error *error)
{
    return !view_is_hosts(view_above(&builder->view, path)) ||
           mask_watch_add(&builder->masks, kind, path, error);
}

static bool pin_path(struct view_builder *builder, const struct resolved_path *resolved,
                     struct error *error)
{
    FOR_EACH (step, resolved->steps) {
        if (strcmp(step->path, resolved->end) == 0 ||
            !view_is_writable(view_above(&builder->view, step->path)))
            continue;
        if (step->target && !watch(builder, VIEW_PIN, step->path, error))
            return false;
        view_add(&builder->view, VIEW_PIN, step->path, NULL);
    }
    return true;
}

void view_builder_pin(struct view_builder *builder, const char *path)
{
    AUTO_FREE char *parent = path_parent(path);

    if (view_is_writable(view_at(&builder->view, parent))) {
        view_add(&builder->view, VIEW_PIN, path, NULL);
        view_builder_pin(builder, parent);
    }
}

void view_builder_pin_above(struct view_builder *builder, const char *path)
{
    AUTO_FREE char *folder = path_parent(path);

    view_builder_pin(builder, folder);
}

static bool restrict_to(struct view_builder *builder, enum view_kind kind, const char *path,
                        struct error *error)
{
    AUTO_FREE char *absolute = mem_format("%s/%s", path[0] == '/' ? "" : builder->cwd, path);
    AUTO_RESOLVED_PATH struct resolved_path resolved;

    if (!path_resolve(&resolved, absolute))
        return errno == ENOENT || errno == ENOTDIR ||
               !view_is_hosts(view_at(&builder->view, resolved.end)) ||
               error_errno(error, "cannot protect %s", path);
    if (kind == VIEW_MASK && path_is_within(builder->cwd, resolved.end))
        return error_set(error,
                         "the working folder is inside %s, which the command may not see; run it "
                         "from another folder",
                         resolved.end);
    if (!pin_path(builder, &resolved, error))
        return false;

    const struct view_entry *now = view_at(&builder->view, resolved.end);
    bool was_in_view = view_is_hosts(now);

    if (kind == VIEW_READ && !view_is_writable(now) &&
        !(was_in_view && view_is_writable(view_above(&builder->view, resolved.end))))
        return true;

    /* A mask is dropped where there is nothing to cover, so the grants below it must go too. */
    FOR_EACH (entry, builder->view)
        if (kind == VIEW_MASK && view_is_hosts(entry) && path_is_within(entry->path, resolved.end))
            entry->kind = VIEW_MASK;
    if (!was_in_view)
        return true;
    view_add(&builder->view, kind, resolved.end, NULL);
    return watch(builder, kind, resolved.end, error);
}

bool view_builder_protect(struct view_builder *builder, const char *path, struct error *error)
{
    return restrict_to(builder, VIEW_READ, path, error);
}

bool view_builder_hide(struct view_builder *builder, const char *path, struct error *error)
{
    return restrict_to(builder, VIEW_MASK, path, error);
}

static void hide_socket(struct view_builder *builder, const char *path)
{
    const struct view_entry *entry = view_at(&builder->view, path);

    if (view_is_hosts(entry) && (entry->kind == VIEW_READ || strcmp(entry->path, path) != 0))
        view_add(&builder->view, VIEW_MASK, path, NULL);
}

static bool visit(void *builder, const char *folder, const char *name, unsigned char type)
{
    if (type == DT_SOCK) {
        AUTO_FREE char *path = mem_format("%s/%s", folder, name);

        hide_socket(builder, path);
    }
    return true;
}

static void hide_if_socket(struct view_builder *builder, const char *path)
{
    AUTO_FREE char *real = path_real(path);
    struct stat info;

    if (real && stat(real, &info) == 0 && S_ISSOCK(info.st_mode))
        hide_socket(builder, real);
}

/* The system's folders are too large to search, but the kernel lists the sockets that were bound
 * by an absolute path in this network namespace. */
void view_builder_hide_sockets(struct view_builder *builder,
                               const struct strings *folders_to_search)
{
    AUTO_BUF struct buf list = {0};
    struct error ignored;

    FOR_EACH (folder, *folders_to_search) {
        hide_if_socket(builder, *folder);
        dir_walk(*folder, SIZE_MAX, visit, builder);
    }
    /* With no cap: the kernel holds more for each socket, and one left out would stay in view. */
    if (!file_read("/proc/self/net/unix", SIZE_MAX, &list, &ignored))
        return;
    for (struct slice rest = buf_slice(&list), line; slice_split(&rest, '\n', &line);) {
        slice_take(&line, slice_find(line, '/'));

        AUTO_FREE char *path = slice_dup(line);

        hide_if_socket(builder, path);
    }
}
