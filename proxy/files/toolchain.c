#include "files/toolchain.h"

#include <unistd.h>

#include "base/dir_walk.h"
#include "files/installation.h"
#include "files/tool_folders.h"
#include "files/toolchain_search.h"
#include "files/toolchain_secrets.h"

/* A link among a manager's versions is a name for an installation that was made some other way. */
static void show_tool_part(struct toolchain_search *search, const char *path)
{
    AUTO_RESOLVED_PATH struct resolved_path resolved;

    if (!path_resolve(&resolved, path) ||
        installation_doubtful_link(&resolved, search->builder->home))
        return;

    AUTO_FREE char *target = path_read_link(path), *programs = mem_format("%s/bin", path);

    if (target && access(programs, F_OK) == 0 &&
        !view_is_hosts(view_at(&search->builder->view, resolved.end)))
        toolchain_show_folder(search, programs);
    else
        toolchain_show(search, path, ".");
}

static void show_tool_folders(struct toolchain_search *search, struct strings *variables)
{
    CLEANUP(strings_free) struct strings parts = {0};

    if (search->builder->home)
        tool_folders_list(search->builder->home, &parts, variables);
    FOR_EACH (part, parts)
        show_tool_part(search, *part);
}

/* The installations that variables name. */
static void show_named(struct toolchain_search *search)
{
    static const char *const roots[][2] = {{"JAVA_HOME", "bin/java"}, {"GOROOT", "pkg/tool"}};
    const char *cargo = getenv("CARGO_HOME");

    for (size_t i = 0; i < COUNT_OF(roots); i++) {
        const char *root = getenv(roots[i][0]);
        AUTO_FREE char *mark = root && *root == '/' ? mem_format("%s/%s", root, roots[i][1]) : NULL;

        if (mark && access(mark, F_OK) == 0)
            toolchain_show(search, root, ".");
    }
    if (cargo && cargo[0] == '/')
        toolchain_secrets_list(&search->builder->view, cargo, search->secrets);
}

static void show_libraries(struct toolchain_search *search)
{
    for (struct slice rest = slice_of(getenv("LD_LIBRARY_PATH")), part; rest.len;) {
        slice_split(&rest, ':', &part);

        AUTO_FREE char *named = slice_dup(part), *real = *named == '/' ? path_real(named) : NULL;

        if (!real || !slice_starts(slice_of(path_name(real)), S("lib")))
            continue;

        AUTO_FREE char *prefix = path_parent(real);
        AUTO_FREE char *project = installation_find_project(prefix, search->builder->home);

        if (!project)
            toolchain_show(search, named, ".");
    }
}

/* A project's virtual environment is often used without being on PATH. */
static void show_project_python(struct toolchain_search *search)
{
    CLEANUP(strings_free)
    struct strings found = dir_match(search->builder->cwd, "{.venv,venv}/bin{,/python}");

    FOR_EACH (path, found) {
        toolchain_show_program(search, *path);
        strings_add(&search->broken_links, *path);
    }
}

void toolchain_add(struct view_builder *builder, const char *command, struct strings *secrets,
                   struct strings *variables)
{
    struct toolchain_search search = {.builder = builder, .secrets = secrets};
    CLEANUP(strings_free) struct strings folders = {0};
    AUTO_FREE char *program = NULL;

    if (strchr(command, '/'))
        program = mem_format("%s/%s", command[0] == '/' ? "" : builder->cwd, command);
    for (struct slice rest = slice_of(getenv("PATH")), part; rest.len;) {
        slice_split(&rest, ':', &part);
        if (slice_starts(part, S("/")))
            VEC_PUSH(folders, slice_dup(part));
    }
    FOR_EACH (folder, folders) {
        AUTO_FREE char *candidate = mem_format("%s/%s", *folder, command);

        toolchain_show_folder(&search, *folder);
        if (!program && installation_is_program(candidate))
            program = mem_strdup(candidate);
    }
    show_tool_folders(&search, variables);
    show_named(&search);
    show_libraries(&search);
    show_project_python(&search);
    FOR_EACH (link, search.broken_links)
        if (toolchain_warn_if_broken(&search, *link))
            break;
    if (program) {
        toolchain_show_program(&search, program);
        toolchain_warn_if_withheld(&search, program);
    }
    strings_free(&search.prefixes);
    strings_free(&search.broken_links);
}
