/* An installation is recognised by its shape. Mostly only the parts that hold code are shown, so
 * that credentials are left out whatever they are called, and the tool's own folder in the private
 * home stays writable: ~/.cargo/bin is the user's, and the rest of ~/.cargo is the workload's.
 *
 * Of a project, only the programs that are asked for are shown, and never what lies beside them. */
#include "files/toolchain_search.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/bounds.h"
#include "base/dir_walk.h"
#include "base/escape.h"
#include "base/file.h"
#include "base/print.h"
#include "files/installation.h"
#include "files/tool_folders.h"
#include "files/toolchain_secrets.h"

/* Beside a `bin`. */
static const char *const code_parts[] = {
    "lib", "lib64", "libexec", "include", "install/global", "pyvenv.cfg", NULL};

/* Not its `var`, which has the data of its servers; nor their settings in `etc`; nor the taps. */
#define HOMEBREW_PARTS                                                   \
    "{Caskroom,Cellar,bin,opt,sbin,{.,Homebrew}/{bin,Library/Homebrew}," \
    "etc/{bash_completion.d,ca-certificates,clang,fonts,ld.so.*,openssl*/{cert.pem,openssl.cnf}}}"

static bool has(const char *folder, const char *name)
{
    AUTO_FREE char *path = mem_format("%s/%s", folder, name);

    return access(path, F_OK) == 0;
}

/* Whether `path` is in the home's folder `name`, or is that folder. */
static bool is_in_home(const struct toolchain_search *search, const char *path, const char *name)
{
    AUTO_FREE char *folder =
        mem_format("%s/%s", search->builder->home ? search->builder->home : "", name);

    return path_is_within(path, folder);
}

/* Whether a folder holds all sorts of things, so that it is nobody's installation. */
static bool is_general(const struct toolchain_search *search, const char *folder)
{
    static const char *const names[] = {".cache", ".config", ".local/share", ".local/state"};
    const char *home = search->builder->home;
    const struct view_entry *entry = view_at(&search->builder->view, folder);

    for (size_t i = 0; home && i < COUNT_OF(names); i++) {
        AUTO_FREE char *path = mem_format("%s/%s", home, names[i]);

        if (path_is_within(path, folder))
            return true;
    }
    return view_is_reserved(folder) ||
           (entry && !view_is_hosts(entry) && strcmp(entry->path, folder) == 0);
}

static bool is_shown(const struct toolchain_search *search, const char *path)
{
    return view_is_hosts(view_at(&search->builder->view, path));
}

static bool is_interpreter(const char *path)
{
    AUTO_FREE char *folder = path_parent(path);

    return strcmp(path_name(folder), "bin") == 0 && installation_is_program(path);
}

/* A folder that is shown here is not searched for secret files, as it was for the run that may have
 * made the link. So it may not lead to one, even nearby. */
static bool is_doubtful(const struct toolchain_search *search, const struct resolved_path *resolved)
{
    FOR_EACH (step, resolved->steps)
        if (step->target && resolved->end && has(resolved->end, ".") &&
            !is_shown(search, resolved->end) &&
            !view_builder_may_choose(search->builder, step->path, "/"))
            return true;
    return view_builder_doubtful_link(search->builder, resolved) != NULL;
}

/* A link that the workload could have made, such as a virtual environment's python, is believed
 * only if it leads to an interpreter that a version manager has installed. */
static bool is_believed(const struct toolchain_search *search, const struct resolved_path *resolved)
{
    return !is_doubtful(search, resolved) ||
           (search->builder->home && is_interpreter(resolved->end) &&
            tool_folders_have_interpreter(search->builder, resolved->end));
}

/* Follow `path`, and keep the links on the way. False if it leads nowhere that may be shown. */
static bool reach(struct toolchain_search *search, const char *path, struct resolved_path *resolved)
{
    if (!path_resolve(resolved, path) || is_general(search, resolved->end) ||
        !is_believed(search, resolved))
        return false;
    view_add_links(&search->builder->view, resolved);
    return true;
}

void toolchain_show(struct toolchain_search *search, const char *folder, const char *name)
{
    AUTO_FREE char *path = mem_format("%s/%s", folder, name);
    AUTO_RESOLVED_PATH struct resolved_path resolved;

    if (reach(search, path, &resolved) && !is_shown(search, resolved.end)) {
        view_add(&search->builder->view, VIEW_READ, resolved.end, NULL);
        if (has(resolved.end, "."))
            toolchain_secrets_list(&search->builder->view, resolved.end, search->secrets);
    }
}

static void show_homebrew(struct toolchain_search *search, const char *prefix)
{
    CLEANUP(strings_free) struct strings parts = dir_match(prefix, HOMEBREW_PARTS);

    FOR_EACH (part, parts)
        toolchain_show(search, *part, ".");
}

static void show_prefix(struct toolchain_search *search, const char *prefix)
{
    for (const char *const *part = code_parts; *part; part++)
        if (!is_general(search, prefix) || is_in_home(search, prefix, ".local"))
            toolchain_show(search, prefix, *part);
    if (is_general(search, prefix))
        return;
    toolchain_show(search, prefix, "share");
    if (installation_is_whole(prefix))
        toolchain_show(search, prefix, ".");
    else if (installation_is_homebrew(prefix))
        show_homebrew(search, prefix);
}

static bool is_in_project(const struct toolchain_search *search, const char *folder)
{
    AUTO_FREE char *project = installation_find_project(folder, search->builder->home);

    return project != NULL;
}

static void list_shared_secrets(struct toolchain_search *search, const char *prefix)
{
    const struct view *view = &search->builder->view;
    const struct view_entry *entry = view_at(view, prefix);

    if (entry && entry->kind == VIEW_READ && !strings_contain(&search->prefixes, prefix)) {
        strings_add(&search->prefixes, prefix);
        toolchain_secrets_list_shared(view, prefix, search->secrets);
    }
}

/* `folder` has no link in it, and holds programs. */
static void show_programs(struct toolchain_search *search, const char *folder)
{
    AUTO_FREE char *prefix = path_parent(folder);
    const char *name = path_name(folder);

    if (is_shown(search, folder)) {
        list_shared_secrets(search, prefix);
        return;
    }
    toolchain_show(search, folder, ".");
    if ((slice_ends(slice_of(name), S("bin")) || strcmp(name, "shims") == 0) &&
        !is_in_project(search, prefix))
        show_prefix(search, prefix);
}

/* The program that a script's first line names, for free(); or NULL. */
static char *interpreter_of(const char *path)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    char start[PATH_MAX];
    ssize_t len = fd >= 0 ? read(fd, start, sizeof(start)) : -1;
    struct slice rest = {start, len > 0 ? (size_t)len : 0}, line, word;

    slice_split(&rest, '\n', &line);
    if (!slice_skip(&line, S("#!")))
        return NULL;
    line = slice_trim(line);
    slice_split(&line, ' ', &word);
    return slice_starts(word, S("/")) ? slice_dup(word) : NULL;
}

/* The packages that a project depends on are not its source, but what its build has cached is. */
static void show_packages(struct toolchain_search *search, const char *top)
{
    if (has(top, "node_modules/.cache") && !view_is_hosts(view_at(&search->builder->view, top)))
        VEC_PUSH(*search->secrets, mem_format("%s/node_modules/.cache", top));
    toolchain_show(search, top, "node_modules");
}

/* Whether `prefix`, which has `program` in its `bin`, is to be taken for a project. */
static bool is_withheld(const struct toolchain_search *search, const char *prefix,
                        const char *program)
{
    return is_in_project(search, prefix) ||
           (!is_general(search, prefix) &&
            !installation_is_likely(prefix, program, search->builder->home));
}

/* `program` has no link in it, and is not among Node's packages. */
static void show_surroundings(struct toolchain_search *search, const char *program)
{
    AUTO_FREE char *folder = path_parent(program);
    bool is_in_bin = strcmp(path_name(folder), "bin") == 0;
    AUTO_FREE char *top = is_in_bin ? path_parent(folder) : mem_strdup(folder);

    if (is_shown(search, folder)) {
        list_shared_secrets(search, top);
        return;
    }

    if (is_in_bin ? is_withheld(search, top, program) : is_in_project(search, folder))
        return;
    if (is_in_bin || is_in_home(search, folder, ".local/share"))
        show_programs(search, folder);
    else if (!is_general(search, folder))
        show_packages(search, folder);
}

/* A program of Homebrew's has its loader and its libraries elsewhere in the prefix. */
static void show_homebrew_of(struct toolchain_search *search, const char *program)
{
    const char *cellar = strstr(program, "/Cellar/");
    AUTO_FREE char *prefix =
        cellar ? slice_dup((struct slice){program, (size_t)(cellar - program)}) : NULL;

    if (prefix && !is_shown(search, program) && installation_is_homebrew(prefix) &&
        !is_in_project(search, prefix))
        show_prefix(search, prefix);
}

/* Returns the program's interpreter, for free(), if that should be shown too. */
static char *show_installation(struct toolchain_search *search, const char *path)
{
    AUTO_RESOLVED_PATH struct resolved_path resolved = {0};

    if (!installation_is_program(path) || !reach(search, path, &resolved) ||
        view_is_writable(view_at(&search->builder->view, resolved.end)))
        return NULL;

    const char *modules = strstr(resolved.end, "/node_modules/");

    show_homebrew_of(search, resolved.end);
    if (modules) {
        AUTO_FREE char *top =
            slice_dup((struct slice){resolved.end, (size_t)(modules - resolved.end)});

        show_packages(search, top);
    } else {
        show_surroundings(search, resolved.end);
    }
    toolchain_show(search, resolved.end, ".");
    return interpreter_of(resolved.end);
}

void toolchain_show_program(struct toolchain_search *search, const char *path)
{
    char *next = mem_strdup(path);

    for (int depth = 0; next && depth <= INTERPRETERS_MAX; depth++) {
        AUTO_FREE char *program = next;

        next = show_installation(search, program);
    }
    free(next);
}

/* What to grant so that `missing` is shown with what it needs, for free(). */
static char *grant_for(const struct toolchain_search *search, const char *missing)
{
    AUTO_FREE char *folder =
        strcmp(path_name(missing), "bin") == 0 ? mem_strdup(missing) : path_parent(missing);
    AUTO_FREE char *top = path_parent(folder);

    return strcmp(path_name(folder), "bin") == 0 && !is_general(search, top) ? STEAL(top)
                                                                             : mem_strdup(missing);
}

/* A shell passes over a link that leads nowhere, and runs the next program of that name. */
bool toolchain_warn_if_broken(struct toolchain_search *search, const char *path)
{
    AUTO_FREE char *missing =
        access(path, X_OK) == 0 ? view_builder_find_missing(search->builder, path) : NULL;
    AUTO_FREE char *grant = missing ? grant_for(search, missing) : NULL;

    if (!grant || is_general(search, grant))
        return false;
    view_builder_warn(search->builder,
                      mem_format("%s leads out of view by a link that the command could have made, "
                                 "so another program may run instead; if you mean to grant where "
                                 "it leads, add --read %s",
                                 path, shell_word_of(grant).text));
    return true;
}

/* As pipx, uv and others install a program: a link on PATH to a folder of its own. */
static bool show_linked(void *context, const char *folder, const char *name, unsigned char type)
{
    struct toolchain_search *search = context;
    AUTO_FREE char *path = type == DT_LNK ? mem_format("%s/%s", folder, name) : NULL;
    const struct view_builder *builder = search->builder;

    if (path && ((builder->home && path_is_within(path, builder->home)) ||
                 path_is_within(path, builder->cwd) || !view_builder_shows(builder, path))) {
        toolchain_show_program(search, path);
        if (installation_is_program(path) && !view_builder_shows(builder, path))
            strings_add(&search->broken_links, path);
    }
    return false;
}

/* These have thousands of links, and all lead to what is shown with them. */
static bool is_package_managers(const struct toolchain_search *search, const char *folder)
{
    AUTO_FREE char *prefix = path_parent(folder);

    return strcmp(prefix, "/usr") == 0 || strcmp(prefix, "/") == 0 ||
           path_is_within(folder, "/nix/store") || path_is_within(folder, "/gnu/store") ||
           (installation_is_homebrew(prefix) && !is_in_project(search, prefix));
}

void toolchain_show_folder(struct toolchain_search *search, const char *folder)
{
    AUTO_RESOLVED_PATH struct resolved_path resolved;

    if (!reach(search, folder, &resolved)) {
        if (is_doubtful(search, &resolved))
            strings_add(&search->broken_links, folder);
        return;
    }
    show_homebrew_of(search, resolved.end);
    show_programs(search, resolved.end);
    if (!is_package_managers(search, resolved.end))
        dir_walk(resolved.end, 1, show_linked, search);
}

/* The command is likely to fail without its `lib`, and would not say why. */
void toolchain_warn_if_withheld(const struct toolchain_search *search, const char *command)
{
    AUTO_FREE char *program = path_real(command);

    if (!program || !is_shown(search, program))
        return;

    AUTO_FREE char *folder = path_parent(program), *top = path_parent(folder);
    AUTO_FREE char *lib = mem_format("%s/lib", top);

    if (strcmp(path_name(folder), "bin") == 0 && !is_general(search, top) && has(top, "lib") &&
        !is_shown(search, lib) && is_withheld(search, top, program))
        print_line(
            PRINT_NOTICE,
            "%s seems to be a project, so its source is not shown; if the command needs that, add "
            "--read %s",
            top, shell_word_of(top).text);
}
