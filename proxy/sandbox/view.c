#include "sandbox/view.h"

#include "sandbox/sandbox.h"

static bool covers(enum view_kind kind)
{
    return kind < VIEW_LINK;
}

static void entry_free(struct view_entry *entry)
{
    free(entry->path);
    free(entry->source);
}

void view_add(struct view *view, enum view_kind kind, const char *path, const char *source)
{
    struct view_entry entry = {kind, mem_strdup(path), source ? mem_strdup(source) : NULL};

    FOR_EACH (old, *view)
        if ((old->kind == kind || (covers(old->kind) && covers(kind))) &&
            strcmp(old->path, entry.path) == 0) {
            entry_free(old);
            *old = entry;
            return;
        }
    VEC_PUSH(*view, entry);
}

void view_add_links(struct view *view, const struct resolved_path *resolved)
{
    FOR_EACH (step, resolved->steps)
        if (step->target && !view_is_reserved(step->path) && !path_is_within(step->path, "/dev"))
            view_add(view, VIEW_LINK, step->path, step->target);
}

void view_add_system(struct view *view)
{
    /* Of /var, only what describes installed software: the rest is data, logs and sockets. */
    static const char *const folders[] = {
        "/usr",
        "/bin",
        "/sbin",
        "/lib",
        "/lib32",
        "/lib64",
        "/libx32",
        "/etc",
        "/opt",
        "/sys",
        "/snap",
        "/nix/store",
        "/gnu/store",
        "/run/current-system",
        "/var/cache/fontconfig",
        "/var/cache/man",
        "/var/lib/apt",
        "/var/lib/ca-certificates",
        "/var/lib/dpkg",
        "/var/lib/gems",
        "/var/lib/ghc",
        "/var/lib/pacman",
        "/var/lib/rpm",
        "/var/lib/texmf",
    };

    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        AUTO_RESOLVED_PATH struct resolved_path resolved;

        if (path_resolve(&resolved, folders[i]) && !view_is_reserved(resolved.end)) {
            view_add(view, VIEW_READ, resolved.end, NULL);
            view_add_links(view, &resolved);
        }
    }
    view_add(view, VIEW_SCRATCH, "/tmp", NULL);
    view_add(view, VIEW_SCRATCH, "/var/tmp", NULL);
    view_add(view, VIEW_SCRATCH, "/dev/shm", NULL);
    view_add(view, VIEW_PRIVATE, "/run", NULL);
    view_add(view, VIEW_SCRATCH, "/run/lock", NULL);
    view_add(view, VIEW_PRIVATE, SANDBOX_TMPDIR, NULL);
    view_add(view, VIEW_LINK, "/var/run", "/run");
}

const struct view_entry *view_at(const struct view *view, const char *path)
{
    const struct view_entry *innermost = NULL;

    FOR_EACH (entry, *view)
        if (covers(entry->kind) && path_is_within(path, entry->path) &&
            (!innermost || path_is_within(entry->path, innermost->path)))
            innermost = entry;
    return innermost;
}

const struct view_entry *view_above(const struct view *view, const char *path)
{
    AUTO_FREE char *parent = path_parent(path);

    return view_at(view, parent);
}

bool view_is_reserved(const char *path)
{
    return path_is_within(SANDBOX_FOLDER, path) || path_is_within(path, SANDBOX_FOLDER) ||
           path_is_within(path, SANDBOX_HOME_FILES) || path_is_within(path, SANDBOX_COPIES) ||
           path_is_within(path, "/proc") || path_is_within(path, "/dev/pts") ||
           strcmp(path, "/dev") == 0;
}

static int compare_entries(const void *a, const void *b)
{
    const struct view_entry *first = a, *second = b;
    int order = strcmp(first->path, second->path);

    return order ? order : (int)first->kind - (int)second->kind;
}

/* `kept` has all that lies above `entry`. */
static bool is_needed(const struct view *kept, const struct view_entry *entry)
{
    const struct view_entry *above = view_at(kept, entry->path);

    if (above && above->kind == VIEW_MASK)
        return false;
    switch (entry->kind) {
    case VIEW_READ:
    case VIEW_WRITE:
        /* rename() cannot cross from one mount to another, so the fewer the better. */
        return !above || above->kind != entry->kind || above->source || entry->source;
    case VIEW_MASK:
        return view_is_hosts(above);
    case VIEW_LINK:
        return (!view_is_hosts(above) || above->source) &&
               (!above || strcmp(above->path, entry->path) != 0);
    default:
        return true;
    }
}

void view_finish(struct view *view)
{
    struct view kept = {0};

    VEC_SORT(*view, compare_entries);
    FOR_EACH (entry, *view)
        if (is_needed(&kept, entry))
            VEC_PUSH(kept, *entry);
        else
            entry_free(entry);
    free(view->items);
    *view = kept;
}

void view_free(struct view *view)
{
    FOR_EACH (entry, *view)
        entry_free(entry);
    free(view->items);
    *view = (struct view){0};
}
