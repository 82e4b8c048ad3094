/* `home`: files for the workload's private home. */
#include "config/schema.h"

struct entry {
    char *path, *with;
    struct buf text;
    bool once;
};

static bool read_path(struct loader *loader, const struct node *node, void *target)
{
    struct slice path = slice_of(node->text);

    slice_skip(&path, S("~/"));
    if (!home_file_is_path(path))
        return schema_fail(loader, node,
                           "'path' names a file within the home, such as .config/tool/settings");
    *(char **)target = slice_dup(path);
    return true;
}

static bool read_line(struct loader *loader, const struct node *node, void *target)
{
    if (node->kind != NODE_TEXT)
        return schema_fail(loader, node, "each item of 'lines' must be text; put it in quotes");
    buf_format(target, "%s\n", node->text);
    return true;
}

bool keys_read_home_file(struct loader *loader, const struct node *node, UNUSED void *target)
{
    static const struct key keys[] = {
        {"path", read_path, offsetof(struct entry, path), KEY_TEXT | KEY_REQUIRED | KEY_TENANT},
        {"lines", read_line, offsetof(struct entry, text), KEY_LIST | KEY_REQUIRED | KEY_TENANT},
        {"with", schema_read_string, offsetof(struct entry, with), KEY_TEXT | KEY_TENANT},
        {"once", schema_read_bool, offsetof(struct entry, once), KEY_TEXT | KEY_TENANT},
        {0},
    };
    struct entry entry = {0};
    bool done = schema_read(loader, node, "an item of 'home'", keys, &entry);

    VEC_PUSH(loader->config->sandbox.home_files,
             (struct home_file){entry.path, slice_dup(buf_slice(&entry.text)), entry.with,
                                entry.once, node->place});
    buf_free(&entry.text);
    return done;
}

static bool has_placeholder(const struct policy *policy, struct slice variable)
{
    FOR_EACH (service, policy->services)
        FOR_EACH (credential, (*service)->credentials)
            if (credential->env && slice_equal(slice_of(credential->env), variable))
                return true;
    return false;
}

static bool check_placeholders(struct loader *loader, const char *text,
                               struct source_location place)
{
    for (struct slice rest = slice_of(text), before, variable;
         home_file_split(&rest, &before, &variable);) {
        home_file_take_length(&variable);
        if (!has_placeholder(loader->policy, variable))
            return source_location_error(place, loader->error,
                                         "no credential has 'env: %.*s', so it has no placeholder",
                                         EXCERPT_ARG(variable));
    }
    return true;
}

bool loader_finish_home_files(struct loader *loader)
{
    const struct strings *set = &loader->config->sandbox.variables.set;

    FOR_EACH (home_file, loader->config->sandbox.home_files) {
        if (slice_starts(slice_of(home_file->path), S(".config/")))
            strings_add(&loader->config->sandbox.superseded, "XDG_CONFIG_HOME");
        if (home_file->with && !has_placeholder(loader->policy, slice_of(home_file->with))) {
            /* A preset may provide for another, which need not be loaded. */
            if (source_location_is_preset(home_file->place))
                continue;
            return source_location_error(home_file->place, loader->error,
                                         "no credential has 'env: %.64s'", home_file->with);
        }
        if (!check_placeholders(loader, home_file->text, home_file->place))
            return false;
    }
    for (size_t i = 0; i < set->count; i++)
        if (!check_placeholders(loader, set->items[i], loader->settings.items[i].place))
            return false;
    return true;
}
