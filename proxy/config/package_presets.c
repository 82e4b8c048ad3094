/* Loading the package presets. It waits until every other policy has been read, since those say
 * what the workload can write, and so which settings may be believed. */
#include <unistd.h>

#include "base/encode.h"
#include "base/path.h"
#include "base/print.h"
#include "config/loader.h"
#include "registry/defaults.h"

static const struct tool {
    const char *preset;
    scanner *scan;
    const char *mark; /* a file of settings that holds this may name a registry */
    bool is_strict;   /* such a file stops the load if it is not trusted; else it is only named */
} tools[] = {
    {"apt", registry_scan_apt, "://", false},        {"cargo", registry_scan_cargo, "://", false},
    {"conda", registry_scan_conda, "channel", true}, {"go", registry_scan_go, "GOPROXY", false},
    {"gradle", registry_scan_gradle, "://", true},   {"maven", registry_scan_maven, "<url", true},
    {"npm", registry_scan_npm, "://", false},        {"pip", registry_scan_pip, "://", true},
};

static const char download_template[] =
    "services: {\"{service}\": {hosts: [\"{origin}\"], allow: [\"GET {path}/**\"]}}\n";

/* The tool that `PRESET` or `PRESET=URL` names; or NULL. */
static const struct tool *find_tool(const char *name)
{
    const struct slice preset = {name, strcspn(name, "=")};

    for (size_t i = 0; i < COUNT_OF(tools); i++)
        if (slice_equal(preset, slice_of(tools[i].preset)))
            return &tools[i];
    return NULL;
}

bool loader_names_packages(const char *name)
{
    return find_tool(name) != NULL;
}

void loader_defer_packages(struct loader *loader, const char *name, struct source_location place)
{
    const char *equals = strchr(name, '=');

    VEC_PUSH(loader->packages, (struct package_request){
                                   find_tool(name)->preset, equals ? mem_strdup(equals + 1) : NULL,
                                   place, loader->is_implicit, loader->is_confined});
    loader->packages_are_alone = loader_has_one_option(loader) && !loader->source;
    if (strchr(name, '@'))
        loader_note_password(loader);
}

static void fill_in(struct buf *out, struct slice template, const struct registry *registry)
{
    while (template.len) {
        if (slice_skip(&template, S("{service}")))
            buf_add(out, slice_of(registry->service));
        else if (slice_skip(&template, S("{origin}")))
            buf_add(out, slice_of(registry->origin));
        else if (slice_skip(&template, S("{path}")))
            buf_add(out, (struct slice){registry->path, registry->scope});
        else
            buf_add(out, slice_take(&template, 1));
    }
}

/* pnpm refuses an `_auth` that is not a user and a password in base64. For free(). */
static char *encode_as_pair(const char *variable)
{
    AUTO_FREE char *pair = mem_format("placeholder:%s", variable);
    AUTO_BUF struct buf encoded = {0};

    encode_base64(&encoded, slice_of(pair));
    return slice_dup(buf_slice(&encoded));
}

static bool add_service(struct loader *loader, const struct registry_scan *scan,
                        const struct registry *registry)
{
    AUTO_FREE char *label = mem_format("preset %s", scan->preset);
    AUTO_BUF struct buf text = {0};
    const struct source elsewhere = {0};
    const struct source source = {
        .label = label,
        .preset = preset_find(scan->preset),
        .includer = loader->packages_are_alone ? NULL : &elsewhere,
    };

    fill_in(&text, registry->is_download ? slice_of(download_template) : source.preset->text,
            registry);

    struct bundle_registry entry = {mem_strdup(registry->service),
                                    .is_chosen = registry->is_chosen && !loader->is_confined};

    if (registry->secret) {
        entry.variable = mem_strdup(registry->variable);
        entry.setting = mem_strdup(registry->source);
        entry.token = mem_strdup(registry->secret);
    }
    if (registry->secret && registry->npm_auth == NPM_AUTH_PAIR)
        entry.placeholder = encode_as_pair(registry->variable);
    VEC_PUSH(loader->bundle->registries, entry);
    return loader_read_source(loader, &source, buf_slice(&text));
}

static bool registry_scan_nothing(struct registry_scan *scan)
{
    AUTO_FREE char *url = mem_format("https://%s.registry.invalid", scan->preset);

    return registry_scan_add(scan, slice_of(url), NULL) != NULL;
}

/* With such a file passed over, the tool would take a public package for a private one. */
static bool check_ignored(const struct registry_scan *scan, const struct tool *tool)
{
    if (scan->overrides.count)
        return true;
    FOR_EACH (path, *scan->settings.ignored) {
        CLEANUP(buf_wipe) struct buf text = {0};

        if (!tool_config_read_untrusted(*path, &text) ||
            !slice_contains(buf_slice(&text), slice_of(tool->mark)))
            continue;
        error_set(scan->error,
                  "a workload could have written %s, so that file cannot choose a registry", *path);
        if (tool->is_strict)
            return false;
        print_line(PRINT_ERROR, "warning: preset %s: %s; to name one, write -p %s=HOST[/PATH]",
                   tool->preset, scan->error->text, tool->preset);
    }
    return true;
}

static void set_variables(struct loader *loader, const struct registry_scan *scan)
{
    struct strings *set = &loader->config->sandbox.variables.set;

    FOR_EACH (variable, scan->variables) {
        if (variables_find(set, variable_name(*variable)))
            continue;
        strings_add(set, *variable);
        VEC_PUSH(loader->settings, (struct setting){scan->place, RANK_PRESET});
    }
}

/* A tenant's preset must learn nothing from the gateway's own settings, which hold the operator's
 * tokens. So it finds no variable, and hence no tool, and trusts no file. Loads have no other
 * thread. */
static bool scan_for_tenant(struct registry_scan *scan, const struct tool *tool)
{
    const struct strings everything = {(char *[]){(char[]){"/"}}, 1};
    const struct tool_config settings = scan->settings;
    char **variables = environ;

    scan->settings = (struct tool_config){.writable = &everything, .answers = settings.answers};
    environ = (char *[]){NULL};

    bool is_scanned = tool->scan(scan);

    environ = variables;
    tool_config_free(&scan->settings);
    scan->settings = settings;
    return is_scanned;
}

static bool run_scan(const struct loader *loader, struct registry_scan *scan,
                     const struct tool *tool)
{
    if (loader->options->makes_up_registries || loader->options->is_review ||
        (loader->options->is_elsewhere && !scan->overrides.count))
        return registry_scan_nothing(scan);
    return registry_defaults_read(scan) &&
           (loader->is_confined ? scan_for_tenant(scan, tool) : tool->scan(scan));
}

static const char *how_to_name(const struct loader *loader)
{
    return loader->is_confined ? "include" : "write -p";
}

/* A person who starts a run can mend its options. A server would only be started again and again,
 * and its other services would be down, so it goes without that registry. */
static bool check_found(const struct loader *loader, struct registry_scan *scan)
{
    const char *cause = buf_len(&scan->unknown) ? buf_string(&scan->unknown)
                        : scan->registries.count || loader->is_implicit
                            ? NULL
                            : "no setting names a registry";

    if (!cause)
        return true;
    if (loader->options->has_workload)
        return error_set(scan->error, "%s", cause);
    source_location_error(scan->place, scan->error,
                          "preset %s: %s, so its downloads are refused; to name one, %s "
                          "%s=HOST[/PATH]",
                          scan->preset, cause, how_to_name(loader), scan->preset);
    print_line(PRINT_ERROR, "warning: %s", scan->error->text);
    return true;
}

/* The operator's requests come first. If there is one, the preset is the operator's. */
static bool gather_requests(struct loader *loader, struct registry_scan *scan)
{
    loader->is_implicit = loader->is_confined = true;
    FOR_EACH (package, loader->packages) {
        if (package->preset != scan->preset)
            continue;
        loader->is_implicit &= package->is_implicit;
        loader->is_confined &= package->is_confined;
        if (package->url && package->is_confined && !loader->is_confined)
            return source_location_error(package->place, loader->error,
                                         "the operator has chosen the registries of the preset "
                                         "%s; list yours in a service of your own",
                                         scan->preset);
        scan->place = package->place;
        if (package->url)
            strings_add(&scan->overrides, package->url);
    }
    return true;
}

static bool add_tool(struct loader *loader, const struct tool *tool, const struct strings *writable,
                     const struct strings *distrusted)
{
    CLEANUP(strings_free) struct strings ignored = {0};
    CLEANUP(tool_answers_free) struct tool_answers answers = {0};
    CLEANUP(registry_scan_free)
    struct registry_scan scan = {
        .preset = tool->preset,
        .writable = writable,
        .settings = {.writable = distrusted,
                     .inputs = loader->options->inputs,
                     .answers = loader->options->answers ? loader->options->answers : &answers,
                     .ignored = &ignored},
        .home = loader->options->has_workload ? loader->bundle->home : NULL,
        .sandbox = &loader->config->sandbox,
        .error = loader->error,
    };

    if (!gather_requests(loader, &scan))
        return false;
    if (!scan.place.file)
        return true;
    if (!run_scan(loader, &scan, tool) || !check_ignored(&scan, tool) ||
        !check_found(loader, &scan))
        return source_location_error(scan.place, loader->error,
                                     "preset %s: %s; to name one, %s %s=HOST[/PATH]", tool->preset,
                                     loader->error->text, how_to_name(loader), tool->preset);
    if (!scan.registries.count && loader->is_implicit)
        print_line(PRINT_DETAIL, "preset %s is passed over: no setting names a registry",
                   tool->preset);
    set_variables(loader, &scan);
    FOR_EACH (registry, scan.registries)
        if (!add_service(loader, &scan, *registry))
            return false;
    return true;
}

/* An earlier run may have worked in any part of the repository. Each one above the working folder
 * counts, since that run could have made a nearer one. */
static void list_repositories(const struct bundle *bundle, struct strings *folders)
{
    AUTO_FREE char *folder = slice_dup(slice_of(bundle->real_cwd));

    for (; *folder == '/' && !path_is_within(bundle->real_home ? bundle->real_home : "/", folder);
         *strrchr(folder, '/') = '\0') {
        AUTO_FREE char *git = mem_format("%s/.git", folder);

        if (access(git, F_OK) == 0)
            strings_add(folders, folder);
    }
}

bool loader_add_packages(struct loader *loader)
{
    CLEANUP(strings_free) struct strings writable = {0}, distrusted = {0};

    if (!loader->packages.count)
        return true;
    FOR_EACH (package, loader->packages)
        loader->config->sandbox.has_npm_preset |= strcmp(package->preset, "npm") == 0;
    loader_list_writable(loader, &writable);
    loader_list_writable(loader, &distrusted);
    list_repositories(loader->bundle, &distrusted);
    for (size_t i = 0; i < COUNT_OF(tools); i++)
        if (!add_tool(loader, &tools[i], &writable, &distrusted))
            return false;
    return true;
}
