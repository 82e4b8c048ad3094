#include "tool_settings/ssh_tools.h"

#include <unistd.h>

#include "base/bounds.h"
#include "project/git.h"
#include "registry/run_tool.h"
#include "ssh/public_key.h"

void ssh_tools_list_writable(const struct view_builder *builder, struct strings *writable)
{
    strings_add(writable, builder->project->top);
    FOR_EACH (entry, builder->view)
        if (view_is_writable(entry))
            strings_add(writable, entry->path);
}

char *ssh_tools_find(const struct tool_config *tools, const char *name)
{
    AUTO_BUF struct buf ignored = {0};

    return tool_find(tools, name, "sh", &ignored);
}

void ssh_tools_equip(const struct tool_config *tools, struct signer *signer)
{
    AUTO_BUF struct buf path = {0};

    free(tool_find(tools, "ssh-keygen", "sh", &path));
    strings_add(&signer->variables, buf_len(&path) ? buf_string(&path) : "PATH=/usr/bin:/bin");
    for (char **variable = environ; *variable; variable++) {
        struct slice value = slice_of(*variable), name;

        slice_split(&value, '=', &name);
        if (!slice_equal(name, S("PATH")) && !slice_equal(name, S("SSH_AUTH_SOCK")) &&
            (!slice_equal(name, S("SSH_ASKPASS")) || !slice_starts(value, S("/")) ||
             tool_config_may_trust(tools, value.ptr)))
            strings_add(&signer->variables, *variable);
    }
    signer->ssh_agent = ssh_tools_find(tools, "ssh-agent");
    signer->ssh_add = ssh_tools_find(tools, "ssh-add");
}

bool ssh_tools_read_key(struct buf *key, const char *path, const char *suffix)
{
    CLEANUP(buf_wipe) struct buf text = {0};
    UNUSED char *room = buf_reserve(&text, 2 * SOURCE_MAX); /* so that reading never grows it */
    AUTO_FREE char *name = mem_format("%s%s", path, suffix);

    return git_read("", name, SOURCE_MAX, &text) && ssh_key_parse(key, buf_slice(&text));
}

bool ssh_tools_is_granted(const struct strings *granted, const char *path)
{
    AUTO_FREE char *real = path ? path_real(path) : NULL;

    return real && strings_contain(granted, real);
}
