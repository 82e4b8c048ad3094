#include "tool_settings/npm_safety.h"

#include "base/ascii.h"
#include "registry/tool_config.h"

/* In lower case, and with no '-' or '_'. */
static const char keys[] =
    /* npm, and whatever else reads its file */
    "ignorescripts allowscripts strictallowscripts allowgit allowremote allowfile allowdirectory "
    "before minreleaseage minreleaseageexclude auditlevel saveexact saveprefix enginestrict "
    "strictpeerdeps "
    /* pnpm */
    "ignoredepscripts ignorepnpmfile enableprepostscripts onlybuiltdependencies "
    "neverbuiltdependencies ignoredbuiltdependencies allowbuilds strictdepbuilds minimumreleaseage "
    "minimumreleaseageexclude minimumreleaseagestrict trustpolicy trustpolicyexclude "
    "blockexoticsubdeps verifystoreintegrity verifydepsbeforerun strictpeerdependencies "
    "frozenlockfile "
    /* Yarn */
    "ignorepath enablescripts enablehardenedmode enableimmutableinstalls checksumbehavior "
    "npmminimalagegate npmpreapprovedpackages defaultsemverrangeprefix";

bool npm_safety_is_key(struct slice key)
{
    AUTO_BUF struct buf plain = {0};

    for (size_t i = 0; i < key.len; i++)
        if (key.ptr[i] != '-' && key.ptr[i] != '_')
            buf_add_byte(&plain, ascii_lower(key.ptr[i]));
    for (struct slice rest = slice_of(keys), word; rest.len;) {
        slice_split(&rest, ' ', &word);
        if (slice_equal(word, buf_slice(&plain)))
            return true;
    }
    return false;
}

static bool is_one_of(const char *characters, char c)
{
    return c && strchr(characters, c);
}

/* Yarn 1 also takes a command's options, as in `--install.ignore-scripts true`. */
static struct slice key_of(struct slice line, enum npm_format format)
{
    const char *ends = format == NPM_INI ? "=[ \t\"'" : ": \t\"'";
    struct slice key, command;
    size_t len = 0;

    if (line.len && is_one_of("\"'", line.ptr[0]))
        slice_take(&line, 1);
    while (len < line.len && !is_one_of(ends, line.ptr[len]))
        len++;
    key = slice_take(&line, len);
    if (format == NPM_YARNRC && slice_starts(key, S("--")) && slice_contains(key, S(".")))
        slice_split(&key, '.', &command);
    return key;
}

static struct slice without_comment(struct slice line, enum npm_format format)
{
    for (size_t i = 0; i < line.len; i++)
        if (format == NPM_INI ? is_one_of("#;", line.ptr[i])
                              : line.ptr[i] == '#' && (!i || ascii_is_blank(line.ptr[i - 1])))
            line.len = i;
    return line;
}

static size_t indent_of(struct slice line)
{
    size_t len = 0;

    while (len < line.len && ascii_is_blank(line.ptr[len]))
        len++;
    return len;
}

/* In YAML, what is indented further belongs to the key above it, as do the items of a list and the
 * bracket that ends one. In npm's format, what follows a section's header is not read. */
void npm_safety_pick(struct buf *out, struct slice text, enum npm_format format)
{
    size_t margin = SIZE_MAX;
    bool is_wanted = false;

    for (struct slice line; tool_config_take_word(&text, "\r\n", &line);) {
        line = without_comment(line, format);

        struct slice bare = slice_trim(line);

        if (!bare.len || (format == NPM_YAML && slice_starts(line, S("---"))))
            continue;
        if (format == NPM_INI && bare.ptr[0] == '[')
            return;
        if (format == NPM_INI || indent_of(line) < margin)
            margin = indent_of(line);
        slice_take(&line, margin);
        if (!ascii_is_blank(line.ptr[0]) && !(format == NPM_YAML && is_one_of("-]}", line.ptr[0])))
            is_wanted = npm_safety_is_key(key_of(line, format));
        if (is_wanted) {
            buf_add(out, line);
            buf_add_byte(out, '\n');
        }
    }
}
