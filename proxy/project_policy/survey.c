#include "project_policy/survey.h"

#include <dirent.h>
#include <fnmatch.h>

#include "base/bounds.h"
#include "base/dir_walk.h"
#include "base/path.h"
#include "base/print.h"
#include "config/load.h"
#include "project/host_file.h"
#include "project/remotes.h"
#include "project_policy/hosts.h"
#include "redact/secret_files.h"
#include "redact/secret_names.h"
#include "redact/utf16.h"

/* What is installed, built or sampled says nothing of the project itself. */
#define SKIPPED_FOLDERS                                                                        \
    ".* node_modules vendor third_party target dist build venv __pycache__ testdata fixtures " \
    "examples"

static const struct package_file {
    const char *pattern; /* for fnmatch() */
    const char *preset;  /* or NULL */
    const char *keys;    /* of the lines that say where a package comes from; or NULL */
} package_files[] = {
    {"package-lock.json", "npm", "resolved"},
    {"npm-shrinkwrap.json", "npm", "resolved"},
    {"pnpm-lock.yaml", "npm", "resolution tarball"},
    {"yarn.lock", "npm", "resolved resolution"},
    {"bun.lock*", "npm", NULL},
    {"package.json", "npm", NULL},
    {"uv.lock", "pip", "source sdist url"},
    {"poetry.lock", "pip", "url"},
    {"pdm.lock", "pip", "url"},
    {"Pipfile.lock", "pip", "url"},
    {"pylock*.toml", "pip", "index url"},
    {"requirements*.txt", "pip", "*"},
    {"pyproject.toml", "pip", NULL},
    {"setup.py", "pip", NULL},
    {"Cargo.lock", "cargo", "source"},
    {"Cargo.toml", "cargo", NULL},
    {"go.sum", "go", NULL},
    {"go.mod", "go", NULL},
    {"pom.xml", "maven", NULL},
    {"gradle.lockfile", "gradle", NULL},
    {"build.gradle*", "gradle", NULL},
    {"settings.gradle*", "gradle", NULL},
    {"conda-lock.yml", "conda", "url"},
    {"environment.y*ml", "conda", NULL},
    {"pixi.lock", NULL, "url conda pypi"},
    {"Gemfile.lock", NULL, "remote"},
    {"pubspec.lock", NULL, "url"},
};

struct survey {
    const char *top;
    struct strings names; /* relative to `top` */
};

static const struct package_file *find_package_file(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(package_files); i++)
        if (fnmatch(package_files[i].pattern, name, 0) == 0)
            return &package_files[i];
    return NULL;
}

/* An agent has no business with the servers of production. */
static bool is_dotenv(const char *name)
{
    return name_is_in(".env .env.*", slice_of(name)) && !strcasestr(name, "prod");
}

static bool is_compose_file(const char *name)
{
    return fnmatch("*compose*.y*ml", name, 0) == 0 && !strcasestr(name, "prod");
}

static size_t depth_of(const char *name)
{
    size_t depth = 0;

    for (; *name; name++)
        depth += *name == '/';
    return depth;
}

static bool visit(void *context, const char *folder, const char *name, unsigned char type)
{
    struct survey *survey = context;
    AUTO_FREE char *path = mem_format("%s/%s", folder, name);
    const char *relative = path + strlen(survey->top) + 1;

    if (type == DT_REG && (find_package_file(name) || is_dotenv(name) || is_compose_file(name)))
        strings_add(&survey->names, relative);
    return depth_of(relative) < SURVEY_DEPTH_MAX && !name_is_in(SKIPPED_FOLDERS, slice_of(name));
}

static int shallowest_first(const void *a, const void *b)
{
    const char *first = *(char *const *)a, *second = *(char *const *)b;

    if (depth_of(first) != depth_of(second))
        return depth_of(first) < depth_of(second) ? -1 : 1;
    return strcmp(first, second);
}

static bool read_hosts(struct policy_draft *draft, const char *top, const char *name,
                       const char *label, const char *keys, struct error *error)
{
    AUTO_FREE char *path = mem_format("%s/%s", top, name);
    CLEANUP(buf_wipe) struct buf bytes = {0}, decoded = {0};

    if (!host_file_read(path, keys ? SURVEY_LOCK_FILE_MAX : SURVEY_SETTINGS_MAX, &bytes))
        return error_errno(error, "cannot read it");

    struct slice text = buf_slice(utf16_decode(&decoded, buf_slice(&bytes)) ? &decoded : &bytes);

    slice_skip(&text, S("\xef\xbb\xbf"));
    if (keys)
        hosts_from_lock_file(draft, label, text, keys);
    else if (is_dotenv(path_name(path)))
        hosts_from_dotenv(draft, label, text,
                          label == name && secret_file_kind(path) == SECRET_FILE_SETTINGS);
    else
        return hosts_from_compose(draft, label, text, error);
    return true;
}

static void survey_files(struct policy_draft *draft, const struct survey *survey, bool of_packages)
{
    FOR_EACH (name, survey->names) {
        const char *slash = strrchr(*name, '/');
        const struct package_file *package = find_package_file(slash ? slash + 1 : *name);
        const char *label = draft_is_plain(slice_of(*name)) ? *name : "a file with an odd name";
        struct error error;

        if (of_packages != (package != NULL))
            continue;
        if (package && package->preset)
            draft_add(draft, DRAFT_INCLUDE, package->preset, label, NULL);
        if ((!package || package->keys) &&
            !read_hosts(draft, survey->top, *name, label, package ? package->keys : NULL, &error))
            print_line(PRINT_ERROR, "%s was passed over: %s", label, error.text);
    }
}

static bool lists(const struct policy *policy, const struct draft_line *line)
{
    struct host_search search = host_search_start(&policy->index, &line->host, false);

    return slice_starts(slice_of(line->value), S("GET ")) && line->host.len &&
           host_search_next(&search);
}

/* Turn a preset off if it cannot load here, and drop the lock files' hosts that it covers. */
static void try_preset(struct policy_draft *draft, struct draft_line *preset, const char *top)
{
    AUTO_PROJECT_FILES struct project_files files = {.folder = mem_strdup(top)};
    struct error error;

    VEC_PUSH(files, (struct project_file){.name = mem_strdup(PROJECT_POLICY_NAME)});
    buf_format(&files.items->content, "include: %s\n", preset->value);

    AUTO_CONFIG struct config *config =
        config_load(&(struct policy_options){.project = &files}, &error);

    if (!config) {
        const char *cause = strstr(error.text, ": preset ");

        print_line(PRINT_ERROR, "%s is left off: %s", preset->value,
                   cause ? cause + 2 : error.text);
        preset->is_on = false;
        return;
    }
    for (size_t i = draft->count; i--;)
        if (lists(config->policy, &draft->items[i]))
            draft_remove(draft, &draft->items[i]);
}

static void try_presets(struct policy_draft *draft, const char *top)
{
    CLEANUP(strings_free) struct strings tried = {0};

    /* Trying one moves the lines, so the search begins anew each time. */
    for (size_t i = 0; i < draft->count;) {
        struct draft_line *line = &draft->items[i++];

        if (line->key == DRAFT_INCLUDE && !strings_contain(&tried, line->value)) {
            strings_add(&tried, line->value);
            try_preset(draft, line, top);
            i = 0;
        }
    }
}

/* Lock files come last, since they can name more hosts than a draft has room for. */
void survey_project(struct policy_draft *draft, const char *top, const char *state_folder)
{
    CLEANUP(strings_free) struct strings remotes = {0};
    struct survey survey = {.top = top};

    if (!dir_walk(top, SURVEY_FOLDERS_MAX, visit, &survey))
        print_line(PRINT_NOTICE, "the project is large, and its deeper folders were not searched");
    VEC_SORT(survey.names, shallowest_first);
    survey_files(draft, &survey, false);
    remotes_list(state_folder, &remotes);
    FOR_EACH (remote, remotes)
        hosts_from_remote(draft, slice_of(*remote));
    survey_files(draft, &survey, true);
    try_presets(draft, top);
    strings_free(&survey.names);
}
