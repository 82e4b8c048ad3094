/* The channels of conda, mamba and micromamba. */
#include <glob.h>

#include "base/ascii.h"
#include "registry/run_tool.h"
#include "registry/settings_tree.h"

#define KEYS                                                                        \
    "channels,default_channels,channel_alias,custom_channels,custom_multichannels," \
    "mirrored_channels,channel_priority,allowlist_channels,denylist_channels"

static const char *const variables[] = {
    "CONDARC", "MAMBARC", "CONDA_CHANNELS", "CONDA_DEFAULT_CHANNELS", "CONDA_CHANNEL_ALIAS",
};

struct conda {
    struct registry_scan *scan;
    struct settings_tree tree;
    bool has_asked;
    char *alias; /* where an installed tool looks for a channel that has only a name; or NULL */
};

static void conda_free(struct conda *conda)
{
    settings_tree_free(&conda->tree);
    free(conda->alias);
}

static bool add_file(struct conda *conda, const char *folder, const char *name)
{
    return settings_tree_add_file(&conda->tree, conda->scan, folder, name, SETTINGS_YAML);
}

/* A later file outranks an earlier one, so these go in from the last to the first. */
static bool add_folder(struct conda *conda, const char *parent, const char *name)
{
    if (!parent || !*parent)
        return true;

    AUTO_FREE char *folder = mem_format("%s%s", parent, name);
    AUTO_FREE char *pattern = mem_format("%s/condarc.d/*.y*ml", folder);
    CLEANUP(globfree) glob_t found = {0};

    if (!add_file(conda, folder, ".mambarc"))
        return false;
    if (glob(pattern, 0, NULL, &found) == 0)
        for (size_t i = found.gl_pathc; i > 0; i--)
            if (!add_file(conda, found.gl_pathv[i - 1], NULL))
                return false;
    return add_file(conda, folder, "condarc") && add_file(conda, folder, ".condarc");
}

/* The tool reads a writable environment's files inside, where a channel that is not allowed is
 * refused. */
static bool add_prefix(struct conda *conda, const char *prefix)
{
    return !prefix || registry_scan_is_writable(conda->scan, prefix) ||
           add_folder(conda, prefix, "");
}

static bool read_settings(struct conda *conda)
{
    const char *home = getenv("HOME");
    AUTO_FREE char *config = tool_config_xdg_home();
    AUTO_FREE char *installation =
        tool_find_installation(&conda->scan->settings, "conda", "python");

    conda->tree.root = json_new_object();
    settings_tree_add_variable(&conda->tree, "CONDA_CHANNELS", "channels", ", ");
    settings_tree_add_variable(&conda->tree, "CONDA_DEFAULT_CHANNELS", "default_channels", ", ");
    settings_tree_add_variable(&conda->tree, "CONDA_CHANNEL_ALIAS", "channel_alias", NULL);
    return add_file(conda, getenv("MAMBARC"), NULL) && add_file(conda, getenv("CONDARC"), NULL) &&
           add_prefix(conda, getenv("CONDA_PREFIX")) && add_file(conda, home, ".mambarc") &&
           add_file(conda, home, ".condarc") && add_folder(conda, home, "/.conda") &&
           add_folder(conda, config, "/conda") && add_prefix(conda, getenv("MAMBA_ROOT_PREFIX")) &&
           add_prefix(conda, installation) && add_folder(conda, "/var/lib", "/conda") &&
           add_folder(conda, "/etc", "/conda");
}

/* The quickest tool is asked first. It gets no home, since the user's files have been read. */
static bool ask_for_alias(struct conda *conda)
{
    static const char *const commands[] = {
        "micromamba config list channel_alias --no-rc --no-env --json",
        "conda config --show channel_alias --json",
        "mamba config list channel_alias --no-rc --no-env --json",
    };
    struct registry_scan *scan = conda->scan;
    char *home[] = {(char[]){"HOME=/nonexistent"}};

    for (size_t i = 0; i < COUNT_OF(commands) && !conda->has_asked; i++) {
        AUTO_FREE char *name = slice_dup((struct slice){commands[i], strcspn(commands[i], " ")});
        AUTO_BUF struct buf answer = {0};

        if (!tool_is_installed(&scan->settings, name, "python"))
            continue;
        if (!tool_run(&scan->settings, commands[i], "python", &(struct strings){home, 1}, &answer,
                      scan->error))
            return error_set(scan->error, "no setting names channel_alias, and %s",
                             scan->error->text);

        cJSON *root = json_parse_object(buf_slice(&answer));
        const cJSON *alias = json_member(root, "channel_alias");

        /* conda gives the URL in parts. */
        conda->alias =
            cJSON_IsString(alias)
                ? mem_strdup(alias->valuestring)
                : mem_format("%.*s://%.*s/%.*s", SLICE_ARG(slice_of(json_text(alias, "scheme"))),
                             SLICE_ARG(slice_of(json_text(alias, "location"))),
                             SLICE_ARG(slice_of(json_text(alias, "name"))));
        cJSON_Delete(root);
        break;
    }
    if (!conda->alias && scan->defaults.count)
        conda->alias = mem_strdup(scan->defaults.items[0]);
    conda->has_asked = true;
    return true;
}

/* conda also replaces $NAME, and leaves that as it is if there is no such variable. */
static void expand(struct buf *out, struct slice text)
{
    CLEANUP(buf_wipe) struct buf braced = {0};

    while (text.len) {
        size_t len = 1;

        while (text.ptr[0] == '$' && len < text.len &&
               (ascii_is_alnum(text.ptr[len]) || text.ptr[len] == '_'))
            len++;

        AUTO_FREE char *word = slice_dup(slice_take(&text, len));

        if (len > 1 && getenv(word + 1))
            buf_format(&braced, "${%s}", word + 1);
        else
            buf_add(&braced, slice_of(word));
    }
    tool_config_expand(out, buf_slice(&braced), "${");
}

static bool add_url(struct conda *conda, cJSON *string)
{
    if (strstr(string->valuestring, "/t/"))
        return error_set(conda->scan->error,
                         "%s has a token in the path of a channel, where it cannot be kept from "
                         "the workload",
                         settings_tree_origin(&conda->tree, string));
    return settings_tree_rewrite(&conda->tree, conda->scan, string) != NULL;
}

/* Whether a setting says where the channel `name` is. Those places are added on their own. */
static bool is_placed(const cJSON *root, const char *name)
{
    AUTO_FREE char *first = slice_dup((struct slice){name, strcspn(name, "/")});

    return json_member(root, "channel_alias") ||
           json_member(json_member(root, "custom_channels"), first) ||
           json_member(json_member(root, "custom_channels"), name) ||
           json_member(json_member(root, "custom_multichannels"), name);
}

static bool add_name(struct conda *conda, const char *name, bool is_needed)
{
    const cJSON *root = conda->tree.root;
    struct registry_scan *scan = conda->scan;

    if (strcmp(name, "defaults") == 0 && !json_member(root, "default_channels")) {
        registry_scan_add_companion(scan, "repo.anaconda.com/pkgs/main");
        registry_scan_add_companion(scan, "repo.anaconda.com/pkgs/r");
    }
    if (strcmp(name, "defaults") == 0 || strcmp(name, "nodefaults") == 0 ||
        strcmp(name, "local") == 0 || is_placed(root, name))
        return true;
    if (!ask_for_alias(conda))
        return false;
    if (!conda->alias) {
        if (is_needed && !buf_len(&scan->unknown) &&
            !json_member(json_member(root, "mirrored_channels"), name))
            buf_format(&scan->unknown,
                       "no setting says where the channel '%.64s' is, and PATH has no conda, "
                       "mamba or micromamba to ask",
                       name);
        return true;
    }

    AUTO_FREE char *url = mem_format("%s%s%s", conda->alias,
                                     slice_ends(slice_of(conda->alias), S("/")) ? "" : "/", name);

    return registry_scan_add(scan, slice_of(url), NULL) != NULL;
}

/* NOLINTBEGIN(misc-no-recursion): POLICY_NESTING_MAX bounds it. */
/* `value` is a channel, or a list or a mapping of them. */
static bool add_channels(struct conda *conda, cJSON *value)
{
    for (cJSON *child = value ? value->child : NULL; child; child = child->next)
        if (!add_channels(conda, child))
            return false;
    if (!value || !cJSON_IsString(value))
        return true;

    CLEANUP(buf_wipe) struct buf expanded = {0};

    expand(&expanded, slice_of(value->valuestring));

    const char *text = mem_must(cJSON_SetValuestring(value, buf_string(&expanded)));

    if (strchr("/.~", text[0]) || slice_starts(slice_of(text), S("file:")))
        return true; /* a folder needs no network */
    return strstr(text, "://") ? add_url(conda, value) : add_name(conda, text, true);
}

/* NOLINTEND(misc-no-recursion) */

/* A word with no dot and no colon is the name of a channel. */
static void put_overrides(struct conda *conda)
{
    cJSON *channels = mem_must(cJSON_CreateArray());
    bool has_name = false;

    strings_add(&conda->tree.origins, "-p");
    FOR_EACH (override, conda->scan->overrides) {
        bool is_name = **override && !strpbrk(*override, ".:");
        AUTO_FREE char *text =
            mem_format("%s%s", is_name || strstr(*override, "://") ? "" : "https://", *override);
        cJSON *channel = mem_must(cJSON_CreateString(text));

        channel->valueint = (int)conda->tree.origins.count;
        cJSON_AddItemToArray(channels, channel);
        has_name |= is_name;
    }
    settings_tree_keep(conda->tree.root,
                       has_name ? "channel_priority,channel_alias" : "channel_priority");
    json_set(conda->tree.root, "channels", channels);
}

/* The entries of these two lists are only compared, so they are copied unless one holds a login. */
static void keep_plain_list(cJSON *root, const char *name)
{
    bool has_login = false;

    FOR_EACH_ITEM (item, json_member(root, name))
        has_login |= !cJSON_IsString(item) || strchr(item->valuestring, '@') ||
                     strstr(item->valuestring, "/t/");
    if (has_login)
        cJSON_DeleteItemFromObjectCaseSensitive(root, name);
}

bool registry_scan_conda(struct registry_scan *scan)
{
    static const char *const places[] = {"channels",        "default_channels",
                                         "channel_alias",   "custom_multichannels",
                                         "custom_channels", "mirrored_channels"};
    CLEANUP(conda_free) struct conda conda = {.scan = scan};

    for (size_t i = 0; i < COUNT_OF(variables); i++)
        registry_scan_supersede(scan, variables[i]);
    if (!read_settings(&conda))
        return false;

    cJSON *root = conda.tree.root;

    settings_tree_keep(root, KEYS);
    keep_plain_list(root, "allowlist_channels");
    keep_plain_list(root, "denylist_channels");
    if (scan->overrides.count)
        put_overrides(&conda);
    for (size_t i = 0; i < COUNT_OF(places); i++)
        if (!add_channels(&conda, json_member(root, places[i])))
            return false;

    /* With no channels named, mamba takes the first of these, and conda the second. */
    if (!cJSON_GetArraySize(json_member(root, "channels")) &&
        (!add_name(&conda, "conda-forge", false) || !add_name(&conda, "defaults", false)))
        return false;
    settings_tree_add_home_file(root, scan, ".condarc", SETTINGS_YAML);
    return true;
}
