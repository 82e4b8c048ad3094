#include "run/parent_folder.h"

#include "base/bounds.h"
#include "base/dir_walk.h"
#include "base/print.h"
#include "project/host_file.h"

/* Tools keep their own files in these. `name` is relative to the home. */
static bool is_for_tools(const char *name)
{
    return (name[0] == '.' && !strchr(name, '/')) || strcmp(name, "go") == 0 ||
           strcmp(name, ".local/share") == 0 || strcmp(name, ".local/state") == 0;
}

void parent_folder_seal(struct view_builder *builder, const char *project)
{
    const struct view_entry *above = view_above(&builder->view, project);

    if (!above || view_is_hosts(above))
        return;

    size_t start = strlen(above->path) + 1;
    bool is_home = above->kind == VIEW_HOME;

    for (const char *slash = project + start; (slash = strchr(slash + 1, '/'));) {
        AUTO_FREE char *folder = slice_dup((struct slice){project, (size_t)(slash - project)});

        if (!is_home || !is_for_tools(folder + start)) {
            view_add(&builder->view, VIEW_EMPTY, folder, NULL);
            return;
        }
    }
}

struct report {
    const struct view_builder *builder;
    time_t since;
    size_t count;
};

static bool is_mount_point(const struct view *view, const char *path)
{
    FOR_EACH (entry, *view)
        if (path_is_within(entry->path, path))
            return true;
    return false;
}

static bool report_entry(void *context, const char *folder, const char *name,
                         UNUSED unsigned char type)
{
    struct report *report = context;
    AUTO_FREE char *path = mem_format("%s/%s", folder, name);
    AUTO_FREE char *inside = mem_format("%s/%s", report->builder->home, name);

    if (!is_for_tools(name) && !is_mount_point(&report->builder->view, inside) &&
        host_file_state(path).changed_ns / 1000000000 >= (uint64_t)report->since &&
        report->count++ < REPORT_LINES_MAX)
        print_line(
            PRINT_NOTICE,
            "%s was written in the private home, and is at %s; to write beside the project, grant "
            "a folder with --write",
            inside, path);
    return false;
}

void parent_folder_report(const struct view_builder *builder, const struct home *home, time_t since)
{
    AUTO_FREE char *parent = path_parent(builder->cwd);

    if (builder->home && strcmp(parent, builder->home) == 0)
        dir_walk(home->folder, 1, report_entry, &(struct report){builder, since, 0});
}
