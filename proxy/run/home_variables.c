#include "run/home_variables.h"

#include "home/initial_files.h"
#include "supervisor/export_home.h"

/* Each has lines of KEY=VALUE. A variable changes one setting, and so leaves the user's others in
 * force, such as ignore-scripts. One that named the policy's whole file would displace them. */
static const struct settings_file {
    const char *name, *prefix;
    bool has_capitals;
} settings_files[] = {
    {".npmrc", "npm_config_", false},
    {".config/pip/pip.conf", "PIP_", true},
    {".config/go/env", "", true},
};

static const struct settings_file *find(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(settings_files); i++)
        if (strcmp(settings_files[i].name, name) == 0)
            return &settings_files[i];
    return NULL;
}

static void apply_line(const struct settings_file *file, struct slice line)
{
    struct slice key;

    if (!slice_split(&line, '=', &key) || !(key = slice_trim(key)).len || strchr("#;", *key.ptr))
        return;

    AUTO_FREE char *name = mem_format("%s%.*s", file->prefix, SLICE_ARG(key));
    AUTO_FREE char *value = slice_dup(slice_trim(line));

    for (char *c = name; file->has_capitals && *c; c++)
        *c = *c == '-' ? '_' : ascii_upper(*c);
    if (*name && *value && setenv(name, value, true) != 0)
        mem_fail();
}

void home_variables_apply(const struct tenant *tenant, struct strings *left_out)
{
    CLEANUP(initial_files_free) struct initial_files files = {0};

    initial_files_add_policy(&files, &tenant->config->sandbox, tenant->keyring);
    FOR_EACH (file, files) {
        const struct settings_file *settings = find(file->name);
        struct slice rest = buf_slice(&file->text), line;

        if (!settings && rest.len && strcmp(file->name, EXPORT_HOME_GIT_SETTINGS) != 0)
            strings_add(left_out, file->name);
        while (settings && rest.len) {
            slice_split(&rest, '\n', &line);
            apply_line(settings, line);
        }
    }
}
