/* keymoat homes: list the private homes, and remove those of projects that are gone. */
#include <stdio.h>

#include "base/erase.h"
#include "base/escape.h"
#include "base/exit_status.h"
#include "base/print.h"
#include "cli/common_options.h"
#include "home/home.h"
#include "home/initial_files.h"
#include "home/list.h"
#include "mint/token_store.h"
#include "json/writer.h"

static const struct {
    const char *word, *remark;
} statuses[] = {
    [PROJECT_PRESENT] = {"present", ""},
    [PROJECT_MISSING] = {"missing", " (not there now: moved, deleted, or on a disk that is away)"},
    [PROJECT_MOVED] = {"moved", " (moved here)"},
    [PROJECT_GONE] = {"gone", " (gone)"},
    [PROJECT_OLDER] = {"older", "From an earlier version, until the next run in their folders"},
};

struct row {
    const struct listed_project *project;
    const char *name, *folder;
    bool is_in_use, is_removed;
};

static void write_row(struct json_writer *json, const struct row *row)
{
    json_begin_object(json, NULL);
    json_write_string(json, "name", row->name);
    json_write_string(json, "project", row->project->path);
    json_write_string(json, "folder", row->folder);
    json_write_string(json, "status", statuses[row->project->status].word);
    json_write_bool(json, "in_use", row->is_in_use);
    json_write_bool(json, "removed", row->is_removed);
    json_end_object(json);
}

static void add_text(struct buf *out, const struct row *row)
{
    AUTO_FREE char *line =
        mem_format("  %-14s %s%s%s", row->name, row->is_removed ? "removed " : "", row->folder,
                   row->is_in_use ? " (in use)" : "");

    if (row->name == row->project->homes.items[0]) {
        escape_printable(out, slice_of(row->project->path));
        buf_format(out, "%s\n", statuses[row->project->status].remark);
    }
    escape_printable(out, slice_of(line));
    buf_add_byte(out, '\n');
}

static bool erase(const char *folder, const char *name)
{
    AUTO_FREE char *path = mem_format("%s/%s", folder, name);
    struct error error;

    if (erase_tree(path, &error))
        return true;
    print_line(PRINT_ERROR, "%s", error.text);
    return false;
}

/* The rest of a store, such as its snapshots, is not ours to remove. The rows go to `json`, or
 * if that is NULL, to `out` as text. */
static bool show(struct buf *out, struct json_writer *json, const struct listed_project *project)
{
    AUTO_FREE char *homes = mem_format("%s/" HOMES_FOLDER, project->store);
    bool is_unused = project->status == PROJECT_GONE, is_done = true;

    FOR_EACH (name, project->homes) {
        AUTO_FREE char *folder = mem_format("%s/%s", homes, *name);

        is_unused &= !home_is_in_use(folder);
    }
    if (is_unused)
        is_done = erase(project->store, TOKEN_STORE_FOLDER) &&
                  erase(project->store, HOME_LINKS_FOLDER) &&
                  erase(project->store, HOME_RECORDS_FOLDER);
    FOR_EACH (name, project->homes) {
        AUTO_FREE char *folder = mem_format("%s/%s", homes, *name);
        struct row row = {project, *name, folder, .is_in_use = home_is_in_use(folder)};

        row.is_removed = is_unused && erase(homes, *name);
        is_done &= row.is_removed == is_unused;
        if (json)
            write_row(json, &row);
        else
            add_text(out, &row);
    }
    return is_done;
}

static int list_homes(const struct arguments *arguments)
{
    CLEANUP(home_list_free) struct home_list list = {0};
    AUTO_BUF struct buf out = {0};
    struct json_writer json = {.out = &out};
    struct error error;
    AUTO_FREE char *state = state_folder(arguments, &error);
    bool is_done = true;

    if (!state || arguments->operands.count) {
        print_line(PRINT_ERROR, "%s", state ? "homes takes only options" : error.text);
        return STATUS_USAGE;
    }
    home_list_read(&list, state);
    if (arguments->prune)
        home_list_search(&list);
    if (arguments->json)
        json_begin_array(&json, NULL);
    FOR_EACH (project, list)
        is_done &= show(&out, arguments->json ? &json : NULL, project);
    if (arguments->json) {
        json_end_array(&json);
        json_end_line(&json);
    }
    if (!buf_len(&out))
        print_line(PRINT_NOTICE, "there are no private homes in %s", state);
    fputs(buf_string(&out), stdout);
    return is_done ? EXIT_SUCCESS : EXIT_FAILURE;
}

static const struct option_spec homes_option_specs[] = {
    {"prune", 0, OPTION_FLAG, ARGUMENT(prune), NULL,
     "remove the homes and logins of projects that no longer exist"},
    {0},
};

const struct command command_homes = {
    .name = "homes",
    .operands = "",
    .summary = "List the private homes of each project",
    .example = "keymoat homes --prune",
    .options = {homes_option_specs, json_option_specs, state_option_specs},
    .usage_status = STATUS_USAGE,
    .run = list_homes,
};
