/* APT's repositories, from the system's sources in either format. See sources.list(5). */
#include <glob.h>

#include "base/ascii.h"
#include "http/message.h"
#include "registry/scan.h"

static bool add_web_source(struct registry_scan *scan, struct slice uri, const char *file)
{
    bool is_web = slice_starts(uri, S("http://")) || slice_starts(uri, S("https://"));

    return !is_web || registry_scan_add(scan, uri, file);
}

/* Cloud images name a file that lists mirrors, one to a line. */
static bool add_source(struct registry_scan *scan, struct slice uri, const char *file)
{
    if (!slice_skip(&uri, S("mirror+file:")))
        return add_web_source(scan, uri, file);

    AUTO_FREE char *list = slice_dup(uri);
    AUTO_BUF struct buf text = {0};

    if (!tool_config_read_text(&scan->settings, list, &text, scan->error))
        return false;
    for (struct slice rest = buf_slice(&text), line; tool_config_take_word(&rest, "\r\n", &line);)
        if (tool_config_take_word(&line, " \t", &uri) && !add_web_source(scan, uri, list))
            return false;
    return true;
}

/* Options, suites and components do not look like URIs, so every word can be offered. */
static bool add_words(struct registry_scan *scan, struct slice words, const char *file)
{
    for (struct slice word; tool_config_take_word(&words, " \t\r\n", &word);)
        if (!add_source(scan, word, file))
            return false;
    return true;
}

static bool add_lines(struct registry_scan *scan, struct slice text, const char *file)
{
    for (struct slice line; tool_config_take_word(&text, "\r\n", &line);)
        if (!add_words(scan, slice_take(&line, slice_find(line, '#')), file))
            return false;
    return true;
}

/* Take one stanza, and append its URIs unless it is disabled. */
static void take_stanza(struct slice *text, struct buf *uris)
{
    bool is_enabled = true;

    for (struct slice line, field = {0}; text->len;) {
        slice_split(text, '\n', &line);
        line = slice_take(&line, slice_find(line, '\r'));
        if (slice_trim(line).len == 0)
            break;
        if (line.ptr[0] == '#')
            continue;
        if (!ascii_is_blank(line.ptr[0]))
            slice_split(&line, ':', &field);
        if (slice_equal_nocase(field, S("URIs")))
            buf_format(uris, " %.*s", SLICE_ARG(line));
        if (slice_equal_nocase(field, S("Enabled")))
            is_enabled = !http_list_contains(S("no,false,off,0"), slice_trim(line));
    }
    if (!is_enabled)
        buf_clear(uris);
}

static bool add_file(struct registry_scan *scan, const char *file)
{
    AUTO_BUF struct buf text = {0}, uris = {0};

    if (!tool_config_read_text(&scan->settings, file, &text, scan->error))
        return false;
    if (slice_ends(slice_of(file), S(".list")))
        return add_lines(scan, buf_slice(&text), file);
    for (struct slice rest = buf_slice(&text); rest.len; buf_clear(&uris)) {
        take_stanza(&rest, &uris);
        if (!add_words(scan, buf_slice(&uris), file))
            return false;
    }
    return true;
}

static bool add_files(struct registry_scan *scan, const char *pattern)
{
    CLEANUP(globfree) glob_t found = {0};

    if (glob(pattern, 0, NULL, &found) != 0)
        return true;
    for (size_t i = 0; i < found.gl_pathc; i++)
        if (!add_file(scan, found.gl_pathv[i]))
            return false;
    return true;
}

static bool add_urls(struct registry_scan *scan, const struct strings *urls, const char *source)
{
    FOR_EACH (url, *urls)
        if (!registry_scan_add(scan, slice_of(*url), source))
            return false;
    return true;
}

bool registry_scan_apt(struct registry_scan *scan)
{
    if (scan->overrides.count)
        return add_urls(scan, &scan->overrides, "-p");
    return add_files(scan, "/etc/apt/sources.list") &&
           add_files(scan, "/etc/apt/sources.list.d/*.list") &&
           add_files(scan, "/etc/apt/sources.list.d/*.sources") &&
           (scan->registries.count || add_urls(scan, &scan->defaults, NULL));
}
