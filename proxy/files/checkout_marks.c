#include "files/checkout_marks.h"

#include <sys/stat.h>

#include "project/file_list.h"
#include "project/skip_marks.h"

static struct file_state state_of(const struct project *project, const char *name)
{
    AUTO_FREE char *path = mem_format("%s/%s", project->top, name);
    struct stat info;

    return lstat(path, &info) == 0 ? file_state_of(&info) : (struct file_state){0};
}

static uint64_t stamp_of(const struct strings *names, const struct project *project)
{
    uint64_t sum = 0;

    FOR_EACH (name, *names) {
        struct file_state state = state_of(project, *name);

        sum += state.changed_ns + state.size;
    }
    return sum;
}

bool checkout_marks_are_stale(const struct checkout_marks *marks, const struct project *project,
                              const struct strings *unlike)
{
    return stamp_of(unlike, project) != marks->stamp;
}

static struct git_index_item item_named(const struct git_index *index, const char *name)
{
    return git_index_item(index, git_index_seek(index, name));
}

/* Add `name`, or the files in it. */
static void add_tracked(const struct git_index *index, const char *name, struct strings *names)
{
    for (size_t i = git_index_seek(index, name); i < index->entries.count; i++) {
        struct git_index_item item = git_index_item(index, i);

        if (!slice_starts(slice_of(item.name), slice_of(name)))
            break;
        if (path_is_within(item.name, name) && !item.stage)
            strings_add(names, item.name);
    }
}

static void list_hidden(const struct checkout_marks_request *request, struct strings *names)
{
    const char *top = request->project->top;

    FOR_EACH (entry, *request->view)
        if (entry->kind == VIEW_MASK && path_is_within(entry->path, top) &&
            strcmp(entry->path, top) != 0)
            add_tracked(request->index, entry->path + strlen(top) + 1, names);
}

/* With no copy and no mark, git inside would take the file for deleted. */
static void judge_unlike(const struct checkout_marks_request *request, const char *name,
                         struct strings *names)
{
    AUTO_FREE char *path = mem_format("%s/%s", request->project->top, name);
    struct file_state own = state_of(request->project, name);
    bool is_unchanged = git_index_has_as(request->index, name, own.size, own.modified_ns);

    if (checkout_copy_shows(request->copy, request->view, path) &&
        (!checkout_copy_set_mode(request->copy, name,
                                 is_unchanged ? item_named(request->index, name).mode : 0) ||
         is_unchanged))
        strings_add(names, name);
}

static bool change(struct checkout_marks *marks, const struct checkout_marks_request *request,
                   const struct strings *wanted, const struct strings *added)
{
    const struct project *project = request->project;
    CLEANUP(strings_free) struct strings removed = {0};
    struct strings own = {0};

    FOR_EACH (name, marks->own)
        if (!strings_search(wanted, *name))
            strings_add(&removed, *name);
    if (!skip_marks_unset(project->git_folder, project->repository, &removed) ||
        !skip_marks_set(request->run_folder, project, added))
        return false;
    FOR_EACH (name, *wanted)
        if (strings_search(added, *name) || strings_search(&marks->own, *name))
            strings_add(&own, *name);
    strings_free(&marks->own);
    marks->own = own;
    return true;
}

bool checkout_marks_update(struct checkout_marks *marks,
                           const struct checkout_marks_request *request, struct error *error)
{
    const struct project *project = request->project;
    CLEANUP(strings_free) struct strings wanted = {0}, added = {0};

    marks->stamp = stamp_of(request->unlike, project);
    if (!view_is_writable(view_at(request->view, project->git_folder)))
        return true;
    list_hidden(request, &wanted);
    FOR_EACH (name, *request->unlike)
        judge_unlike(request, *name, &wanted);
    strings_sort(&wanted);
    FOR_EACH (name, wanted)
        if (!item_named(request->index, *name).is_skipped)
            strings_add(&added, *name);
    if (change(marks, request, &wanted, &added))
        return true;
    marks->stamp = 0; /* so that it is tried again */
    return error_errno(error, "cannot change the marks in its index");
}
