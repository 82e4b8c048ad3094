#include "tool_settings/settings_source.h"

#include <unistd.h>

#include "base/escape.h"
#include "base/file.h"
#include "base/print.h"
#include "project/host_file.h"

bool settings_source_is_granted(const struct view_builder *builder, const char *real)
{
    const struct view_entry *entry = view_at(&builder->view, real);

    return view_is_hosts(entry) && strcmp(entry->path, real) == 0;
}

enum settings_source settings_source_judge(const struct view_builder *builder, const char *path)
{
    AUTO_RESOLVED_PATH struct resolved_path resolved = {0};

    if (path[0] != '/' || access(path, F_OK) != 0 || !path_resolve(&resolved, path))
        return SOURCE_ABSENT;

    const struct view_entry *entry = view_at(&builder->view, resolved.end);

    if (view_is_writable(entry))
        return SOURCE_EXPOSED;
    if (view_builder_doubtful_link(builder, &resolved))
        return settings_source_is_granted(builder, resolved.end) ? SOURCE_EXPOSED : SOURCE_DOUBTFUL;
    return entry && entry->kind == VIEW_MASK ? SOURCE_HIDDEN : SOURCE_SOUND;
}

bool settings_source_read_exposed(const struct view_builder *builder, const char *real, size_t max,
                                  struct buf *out)
{
    if (!settings_source_is_granted(builder, real) &&
        (!view_is_writable(view_at(&builder->view, real)) || view_builder_may_mask(real)))
        return false;

    AUTO_CLOSE int fd = host_file_open(real);

    return fd >= 0 && fd_read_all(fd, max, out);
}

void settings_source_say_ignored(const char *path)
{
    AUTO_FREE char *real = path_real(path);

    print_line(PRINT_NOTICE,
               "%s does not apply inside, since a sandboxed command could have made a link or "
               "setting lead to it; if you did, add --read %s",
               path, shell_word_of(real ? real : path).text);
}

char *settings_source_in_config(const struct view_builder *builder, const char *name)
{
    const char *folder = getenv("XDG_CONFIG_HOME");

    return folder && folder[0] == '/' ? mem_format("%s/%s", folder, name)
                                      : mem_format("%s/.config/%s", builder->home, name);
}
