/* `env`, and the options that do the same. Order never matters: of two modes the stricter holds,
 * and a value from the command line outranks a file's, which outranks a preset's. */
#include "config/schema.h"

static bool is_name_pattern(struct slice text)
{
    if (slice_ends(text, S("*")))
        text.len--;
    return keys_is_variable_name(text);
}

static bool allow(struct loader *loader, struct slice name, struct source_location place)
{
    AUTO_FREE char *copy = slice_dup(name);

    if (!is_name_pattern(name))
        return source_location_error(
            place, loader->error, "expected a variable's name, or the start of one and then '*'");
    strings_add(&loader->config->sandbox.variables.allow, copy);
    return true;
}

static bool set(struct loader *loader, struct slice name, const char *value, struct setting origin)
{
    struct strings *all = &loader->config->sandbox.variables.set;
    AUTO_FREE char *variable = mem_format("%.*s=%s", SLICE_ARG(name), value);
    char **known = variables_find(all, name);

    if (!keys_is_variable_name(name))
        return source_location_error(origin.place, loader->error,
                                     "a variable's name is letters, digits and underscores");
    if (!known) {
        strings_add(all, variable);
        VEC_PUSH(loader->settings, origin);
        return true;
    }

    struct setting *rival = &loader->settings.items[known - all->items];

    if (origin.rank == rival->rank && strcmp(*known, variable) != 0)
        return source_location_error(origin.place, loader->error, "%.*s has another value at %s",
                                     SLICE_ARG(name), source_location_format(rival->place).text);
    if (origin.rank > rival->rank) {
        *rival = origin;
        free(*known);
        *known = mem_strdup(variable);
    }
    return true;
}

static bool read_mode(struct loader *loader, const struct node *node, void *target)
{
    static const char *const names[] = {
        [VARIABLES_PASSTHROUGH] = "passthrough",
        [VARIABLES_SCRUB] = "scrub",
        [VARIABLES_STRICT] = "strict",
    };
    enum variables_mode *mode = target;

    for (enum variables_mode each = VARIABLES_PASSTHROUGH; each < COUNT_OF(names); each++) {
        if (strcmp(node->text, names[each]) == 0) {
            *mode = each > *mode ? each : *mode;
            return true;
        }
    }
    return schema_fail(loader, node, "'mode' is scrub, strict or passthrough, not '%.64s'",
                       node->text);
}

static bool read_allow(struct loader *loader, const struct node *node, UNUSED void *target)
{
    return allow(loader, slice_of(node->text), node->place);
}

static bool read_set(struct loader *loader, const struct node *node, UNUSED void *target)
{
    if (node->kind == NODE_NULL)
        return true;
    if (node->kind != NODE_MAP)
        return schema_fail(loader, node, "'set' is a mapping, such as {CI: \"1\"}");
    FOR_EACH (child, node->children) {
        const struct node *key = *child, *value = key->value;
        struct setting origin = {key->place, loader->document->path ? RANK_FILE : RANK_PRESET};

        if (value->kind != NODE_TEXT)
            return schema_fail(loader, value,
                               "%.64s needs text for its value; for none, write \"\"", key->text);
        if (!set(loader, slice_of(key->text), value->text, origin))
            return false;
    }
    return true;
}

bool keys_read_env(struct loader *loader, const struct node *node, void *target)
{
    static const struct key keys[] = {
        {"mode", read_mode, offsetof(struct variable_rules, mode), KEY_TEXT},
        {"allow", read_allow, 0, KEY_LIST | KEY_TEXT},
        {"set", read_set, 0, KEY_TENANT},
        {0},
    };

    return schema_read(loader, node, "'env'", keys, target);
}

bool loader_add_env_options(struct loader *loader, const struct env_options *options)
{
    const struct source_location in_allow = {.file = "--env-allow"}, in_env = {.file = "--env"};

    if (options->strict && options->passthrough)
        return source_location_error((struct source_location){.file = "--env-strict"},
                                     loader->error,
                                     "it contradicts --env-passthrough; give only one");
    if (options->strict || options->passthrough)
        loader->config->sandbox.variables.mode =
            options->strict ? VARIABLES_STRICT : VARIABLES_PASSTHROUGH;

    FOR_EACH (list, options->allow) {
        for (struct slice rest = slice_of(*list), name; rest.len;) {
            slice_split(&rest, ',', &name);
            if (!allow(loader, slice_trim(name), in_allow))
                return false;
        }
    }
    FOR_EACH (variable, options->set) {
        const char *equals = strchr(*variable, '=');

        if (!(equals ? set(loader, variable_name(*variable), equals + 1,
                           (struct setting){in_env, RANK_OPTION})
                     : allow(loader, slice_of(*variable), in_env)))
            return false;
    }
    return true;
}
