#include "tool_settings/mise_settings.h"

#include "redact/secret_names.h"
#include "redact/secret_values.h"
#include "registry/settings_tree.h"
#include "registry/toml.h"

/* The members of these are named for tools, and a tool may be called anything. */
static const char tool_tables[] = "tools alias tool_alias plugins";

static const char other_members[] = "settings min_version lockfile_version ceiling_paths "
                                    "ignored_config_paths override_config_filenames "
                                    "override_tool_versions_filenames";

/* These run commands or set variables, or lead to a file that does. */
static const char dropped[] = "env env_file install_env postinstall headers age sops "
                              "credential_command url_replacements";

static bool is_secret(const cJSON *member, bool is_tool)
{
    struct slice name = slice_of(is_tool ? NULL : member->string);

    return name_is_in(dropped, name) || value_holds_secret(slice_of(member->string)) ||
           (cJSON_IsString(member) && (secret_name_judge(name) >= SECRET_NAME_MAYBE ||
                                       value_holds_secret(slice_of(member->valuestring))));
}

/* NOLINTNEXTLINE(misc-no-recursion): the parser bounds the depth. */
static void drop_secrets(cJSON *parent, bool has_tools)
{
    for (cJSON *member = parent->child, *next; member; member = next) {
        next = member->next;
        if (is_secret(member, has_tools))
            cJSON_Delete(cJSON_DetachItemViaPointer(parent, member));
        else
            drop_secrets(member, false);
    }
}

bool mise_settings_pick(struct buf *out, const char *name, struct slice text)
{
    size_t line = 0;
    cJSON *root = toml_parse(text, &line);
    bool has_variables = false;

    if (!root) {
        buf_format(out, "keymoat could not read line %zu of this file, outside the sandbox\n",
                   line);
        return false;
    }
    for (cJSON *member = root->child, *next; member; member = next) {
        struct slice key = slice_of(member->string);
        bool is_env = slice_equal(key, S("env")), has_tools = name_is_in(tool_tables, key);

        /* In a miserc, `env` chooses which of the other files are read. */
        bool is_kept =
            has_tools || name_is_in(other_members, key) || (is_env && strstr(name, "miserc"));

        next = member->next;
        has_variables |= is_env && !is_kept && member->child;
        if (is_kept)
            drop_secrets(member, has_tools);
        else
            cJSON_Delete(cJSON_DetachItemViaPointer(root, member));
    }
    toml_write(out, root);
    cJSON_Delete(root);
    return has_variables;
}
