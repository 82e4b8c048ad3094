/* Keeping the workload from changing the sources of secrets. A program that `from: {command: ...}`
 * names runs outside the sandbox, so it is found once, and never where the workload could have put
 * it. A file that lies where the workload can write is reached through no link. */
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "config/loader.h"
#include "redact/secret_names.h"
#include "registry/run_tool.h"

static bool is_workload_writable(const struct tool_config *settings, const char *path)
{
    struct stat info;

    return path[0] == '/' && stat(path, &info) == 0 && S_ISREG(info.st_mode) &&
           !tool_config_may_trust(settings, path);
}

/* Any problem is reported only when the secret is wanted: `check` and `explain` need no helper. */
static void locate(const struct tool_config *settings, struct helper *helper)
{
    const char *name = helper->command.items[0];
    bool is_path = name[0] == '/';
    AUTO_BUF struct buf search = {0};
    AUTO_FREE char *found = tool_find(settings, is_path ? "sh" : name, "sh", &search);

    helper->search = mem_strdup(buf_len(&search) ? buf_string(&search) : "PATH=/usr/bin:/bin");
    if (!is_path)
        helper->program = STEAL(found);
    else if (access(name, F_OK) == 0)
        helper->program = mem_strdup(name);

    /* The second word may be a script for the first. */
    for (size_t i = 0; i < helper->command.count && i < 2 && !helper->untrusted_word; i++)
        if (is_workload_writable(settings, helper->command.items[i]))
            helper->untrusted_word = helper->command.items[i];
}

static bool passes_through(const struct strings *writable, const char *path)
{
    AUTO_RESOLVED_PATH struct resolved_path resolved = {0};

    (void)!path_resolve(&resolved, path); /* if it leads nowhere, the way so far still counts */
    FOR_EACH (step, resolved.steps)
        FOR_EACH (folder, *writable)
            if (path_is_within(step->path, *folder))
                return true;
    return false;
}

/* The top of the checkout that holds the working folder, all of which an earlier run could write.
 */
static void add_checkouts(const struct bundle *bundle, struct strings *writable)
{
    const char *home = bundle->real_home ? bundle->real_home : "/";
    AUTO_FREE char *folder = mem_strdup(bundle->real_cwd ? bundle->real_cwd : "/");

    while (!path_is_within(home, folder)) {
        AUTO_FREE char *tried = folder, *git = mem_format("%s/.git", tried);

        if (!file_is_absent(git))
            strings_add(writable, tried);
        folder = path_parent(tried);
    }
}

/* The workload must not choose whose login a tool finds. */
static bool has_writable_settings(const struct strings *writable)
{
    for (char **variable = environ; *variable; variable++) {
        struct slice value = slice_of(*variable), name;

        slice_split(&value, '=', &name);
        if (name_is_in("GH_CONFIG_DIR GLAB_CONFIG_DIR XDG_CONFIG_HOME", name) &&
            slice_starts(value, S("/")) && passes_through(writable, value.ptr))
            return true;
    }
    return false;
}

/* The user has not named this helper, so it serves only their own run, and is trusted less. */
static void locate_fallback(const struct loader *loader, struct helper *helper)
{
    CLEANUP(strings_free) struct strings writable = {0};

    loader_list_writable(loader, &writable);
    add_checkouts(loader->bundle, &writable);
    if (loader->options->has_workload && !has_writable_settings(&writable))
        locate(&(struct tool_config){.writable = &writable}, helper);
}

static void examine(const struct loader *loader, struct secret_source *source,
                    struct strings *writable)
{
    bool is_file = source->kind == SOURCE_FILE && loader->options->has_workload;

    if (!is_file && source->kind != SOURCE_COMMAND)
        return;
    if (writable->count == 0)
        loader_list_writable(loader, writable);
    if (is_file)
        source->refuses_links |= passes_through(writable, source->name);
    else if (source->fallback)
        locate_fallback(loader, &source->helper);
    else
        locate(&(struct tool_config){.writable = writable}, &source->helper);
}

void loader_examine_sources(struct loader *loader)
{
    CLEANUP(strings_free) struct strings writable = {0};

    examine(loader, &loader->policy->proxy.password, &writable);
    FOR_EACH (service, loader->policy->services)
        FOR_EACH (credential, (*service)->credentials)
            FOR_EACH (source, credential->sources)
                examine(loader, source, &writable);
}
