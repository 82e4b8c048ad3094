#include "registry/defaults.h"

#include "http/message.h"

#define REGISTRIES_VARIABLE "KEYMOAT_REGISTRIES"

static bool add_line(struct registry_scan *scan, struct slice line)
{
    struct slice preset, url;

    if (!tool_config_take_word(&line, " \t", &preset) || preset.ptr[0] == '#')
        return true;
    if (!http_list_contains(S("apt,conda,npm"), preset) ||
        !tool_config_take_word(&line, " \t", &url) || !slice_contains(url, S("://")) ||
        slice_contains(url, S("@")) || slice_trim(line).len)
        return false;
    if (slice_equal_nocase(preset, slice_of(scan->preset)))
        VEC_PUSH(scan->defaults, slice_dup(url));
    return true;
}

bool registry_defaults_read(struct registry_scan *scan)
{
    const char *path = getenv(REGISTRIES_VARIABLE);
    AUTO_BUF struct buf text = {0};

    if (!slice_of(path).len)
        return true;
    if (!tool_config_may_trust(&scan->settings, path))
        return error_set(scan->error,
                         REGISTRIES_VARIABLE
                         " must be the absolute path of a file that no workload can "
                         "write, and %s is not",
                         path);
    if (!tool_config_read_text(&scan->settings, path, &text, scan->error))
        return false;
    for (struct slice rest = buf_slice(&text), line; tool_config_take_word(&rest, "\r\n", &line);)
        if (!add_line(scan, line))
            return error_set(scan->error,
                             "each line of %s must be apt, conda or npm, and a URL with no "
                             "password",
                             path);
    return true;
}
