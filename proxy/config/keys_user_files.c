/* `user_files`: the user's own instructions, skills and settings, for the private home. */
#include "config/schema.h"

static bool take_path(struct loader *loader, const struct node *node, struct slice *path)
{
    *path = slice_of(node->text);
    slice_skip(path, S("~/"));
    path->len -= slice_ends(*path, S("/"));
    return home_file_is_path(*path) ||
           schema_fail(loader, node,
                       "'%.64s' must be a relative path with no '..' in it, such as .acme/skills",
                       node->text);
}

static bool read_folder(struct loader *loader, const struct node *node, void *target)
{
    struct slice path;

    if (!take_path(loader, node, &path))
        return false;
    *(char **)target = slice_dup(path);
    return true;
}

static bool read_name(struct loader *loader, const struct node *node, void *target)
{
    AUTO_FREE char *name = NULL;

    if (!read_folder(loader, node, &name))
        return false;
    if (strchr(name + strcspn(name, "*?["), '/'))
        return schema_fail(loader, node, "only the last part of '%.64s' may have a wildcard",
                           node->text);
    strings_add(target, name);
    return true;
}

static bool read_settings_name(struct loader *loader, const struct node *node, void *target)
{
    struct slice name = slice_of(node->text);

    if (!slice_ends(name, S(".json")) && !slice_ends(name, S(".jsonc")) &&
        !slice_ends(name, S(".toml")))
        return schema_fail(loader, node,
                           "'settings' names .json, .jsonc and .toml files; list others in 'copy'");
    return read_name(loader, node, target);
}

/* The variable is withheld, since inside the folder is in its usual place. */
static bool read_variable(struct loader *loader, const struct node *node, void *target)
{
    struct slice rest = slice_of(node->text), name;

    if ((slice_split(&rest, '/', &name) && !home_file_is_path(rest)) ||
        !keys_is_variable_name(name))
        return schema_fail(loader, node,
                           "'moved_by' is a variable's name with no '$', perhaps followed by a "
                           "path, such as XDG_CONFIG_HOME/acme");
    VEC_PUSH(loader->config->sandbox.superseded, slice_dup(name));
    strings_add(target, node->text);
    return true;
}

static bool read_key(UNUSED struct loader *loader, const struct node *node, void *target)
{
    strings_add(target, node->text);
    return true;
}

static bool read_implied(struct loader *loader, const struct node *node, void *target)
{
    bool is_sound = node->kind == NODE_MAP;

    FOR_EACH (key, node->children) {
        if (!(is_sound = is_sound && (*key)->value->kind == NODE_TEXT))
            break;
        strings_add(target, (*key)->text);
        strings_add(target, (*key)->value->text);
    }
    return is_sound || schema_fail(loader, node,
                                   "'implies' maps a key to settings in the file's syntax, as in "
                                   "{plugins: 'features.plugins = true'}");
}

bool keys_read_user_files(struct loader *loader, const struct node *node, UNUSED void *target)
{
    static const struct key keys[] = {
        {"folder", read_folder, offsetof(struct user_files, folder), KEY_TEXT},
        {"moved_by", read_variable, offsetof(struct user_files, moved_by), KEY_LIST | KEY_TEXT},
        {"copy", read_name, offsetof(struct user_files, copy), KEY_LIST | KEY_TEXT},
        {"instructions", read_name, offsetof(struct user_files, instructions), KEY_LIST | KEY_TEXT},
        {"above", read_name, offsetof(struct user_files, above), KEY_LIST | KEY_TEXT},
        {"settings", read_settings_name, offsetof(struct user_files, settings),
         KEY_LIST | KEY_TEXT},
        {"only", read_key, offsetof(struct user_files, only), KEY_LIST | KEY_TEXT},
        {"omit", read_key, offsetof(struct user_files, omit), KEY_LIST | KEY_TEXT},
        {"by_project", read_key, offsetof(struct user_files, by_project), KEY_LIST | KEY_TEXT},
        {"set", schema_read_string, offsetof(struct user_files, set), KEY_TEXT},
        {"implies", read_implied, offsetof(struct user_files, implied), 0},
        {0},
    };
    struct sandbox_settings *sandbox = &loader->config->sandbox;
    struct user_files files = {.place = node->place};

    if (node->kind == NODE_TEXT) {
        sandbox->hides_user_files = true;
        return strcmp(node->text, "off") == 0 || strcmp(node->text, "false") == 0 ||
               schema_fail(loader, node,
                           "'user_files' is 'off', or a list of items such as {copy: .acme}");
    }

    bool done = schema_read(loader, node, "an item of 'user_files'", keys, &files);

    VEC_PUSH(sandbox->user_files, files);
    if (done && !files.settings.count &&
        (files.only.count || files.omit.count || files.by_project.count || files.set ||
         files.implied.count))
        return schema_fail(
            loader, node,
            "'only', 'omit', 'by_project', 'set' and 'implies' apply to 'settings', which "
            "this item lacks");
    return done;
}
