#include "files/installation.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/dir_walk.h"
#include "base/file.h"
#include "base/path.h"

/* Either of a pair alone is an ordinary name in a project. */
static const char *const whole_marks[][2] = {
    {"pkg/tool", "bin/go"}, {"lib/modules", "bin/java"}, {"conda-meta", "bin"},
    {"shims", "versions"},  {"shims", "installs"},       {"tools/image", "bin"},
};

/* Of a virtual environment, npm's prefix and Homebrew. */
static const char *const prefix_marks[] = {"pyvenv.cfg", "lib/node_modules", "Cellar", NULL};

static const char *const repository_marks[] = {".git", ".hg", ".jj", ".svn", NULL};

static const char *const build_files[] = {
    "CMakeLists.txt", "Cargo.toml",   "Gemfile",        "Makefile", "build.gradle", "composer.json",
    "go.mod",         "package.json", "pyproject.toml", "pom.xml",  "setup.py",     NULL,
};

static bool has(const char *folder, const char *name)
{
    AUTO_FREE char *path = mem_format("%s/%s", folder, name);

    return access(path, F_OK) == 0;
}

static bool has_any(const char *folder, const char *const *names)
{
    while (*names && !has(folder, *names))
        names++;
    return *names != NULL;
}

bool installation_is_whole(const char *folder)
{
    for (size_t i = 0; i < COUNT_OF(whole_marks); i++)
        if (has(folder, whole_marks[i][0]) && has(folder, whole_marks[i][1]))
            return true;
    return false;
}

static bool is_marked(const char *folder)
{
    return has_any(folder, prefix_marks) || installation_is_whole(folder);
}

/* Installers use the home's hidden folders, and people keep their work elsewhere. */
static bool is_in_hidden_folder(const char *path, const char *home)
{
    return home && path_is_within(path, home) &&
           slice_starts(slice_of(path + strlen(home)), S("/."));
}

/* pyenv and its kin are clones. Anywhere else a clone is a project whatever it holds, since a run
 * in that project could have made the marks. A repository at or above the home is no project. */
char *installation_find_project(const char *folder, const char *home)
{
    AUTO_FREE char *at = mem_strdup(folder);

    if (!is_in_hidden_folder(at, home) && !(home && path_is_within(home, at)) &&
        has_any(at, build_files))
        return STEAL(at);
    while (!path_is_within(home ? home : "/", at)) {
        if (has_any(at, repository_marks))
            return is_in_hidden_folder(at, home) && is_marked(at) ? NULL : STEAL(at);
        if (is_marked(at))
            break;

        AUTO_FREE char *inner = at;

        at = path_parent(inner);
    }
    return NULL;
}

bool installation_is_homebrew(const char *prefix)
{
    return has(prefix, "Cellar") && has(prefix, "opt");
}

/* Any of the home's visible folders may have been a run's working folder, with no sign of it. */
static char *find_work_folder(const char *path, const char *home)
{
    char *project = installation_find_project(path, home);

    if (project || !home || !path_is_within(path, home) || strcmp(path, home) == 0 ||
        is_in_hidden_folder(path, home))
        return project;
    return mem_strdup(path);
}

const char *installation_doubtful_link(const struct resolved_path *resolved, const char *home)
{
    FOR_EACH (step, resolved->steps) {
        AUTO_FREE char *folder = step->target ? path_parent(step->path) : NULL;
        AUTO_FREE char *project = folder ? find_work_folder(folder, home) : NULL;

        if (project && !path_is_within(resolved->end, project))
            return step->path;
    }
    return NULL;
}

bool installation_is_program(const char *path)
{
    struct stat info;

    return stat(path, &info) == 0 && S_ISREG(info.st_mode) && access(path, X_OK) == 0;
}

static bool is_compiled(const char *program)
{
    AUTO_CLOSE int fd = open(program, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    char magic[4];

    return fd >= 0 && read(fd, magic, sizeof(magic)) == sizeof(magic) &&
           slice_equal((struct slice){magic, sizeof(magic)}, S("\177ELF"));
}

/* Maven, Gradle and their like are a script and jars. `pip --prefix` leaves a script too. */
static bool has_packages(const char *prefix)
{
    CLEANUP(strings_free)
    struct strings found =
        dir_match(prefix, "{lib/*.jar,lib/python*/site-packages,lib/ruby/gems,share/man}");

    return found.count > 0;
}

bool installation_is_likely(const char *prefix, const char *program, const char *home)
{
    return is_in_hidden_folder(prefix, home) || is_marked(prefix) || is_compiled(program) ||
           has_packages(prefix);
}
