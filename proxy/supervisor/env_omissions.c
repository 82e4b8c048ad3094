#include "supervisor/env_omissions.h"

#include <unistd.h>

#include "base/escape.h"
#include "redact/secret_names.h"

/* The last words of the names that lead to a tool's settings or its installation. */
static const char pointers[] = "CONFIG CONF KUBECONFIG RC FILE PATH HOME ROOT GOROOT PREFIX SDK";

/* Desktops, editors and shells set these for everybody, and tools have places of their own. */
static const char incidental[] = "PATH HOME XDG_* VSCODE_* GIO_* GTK* QT_* SSH_* HIST* STARSHIP_* "
                                 "KITTY_* WEZTERM_* MANPATH INFOPATH GOPATH CARGO_HOME PNPM_HOME";

static struct slice value_of(const char *variable)
{
    struct slice value = slice_of(variable), name;

    slice_split(&value, '=', &name);
    return value;
}

static void add_name(struct buf *names, struct slice name)
{
    buf_format(names, "%s%.*s", buf_len(names) ? "," : "", SLICE_ARG(name));
}

void env_omissions_add_removed(struct env_omissions *omissions, const char *variable,
                               enum variables_mode mode)
{
    struct slice name = variable_name(variable), value = value_of(variable);

    if (!value.len)
        return;
    if (variable_looks_secret(name, value)) {
        if (mode != VARIABLES_STRICT)
            add_name(&omissions->secret, name);
    } else if (variable_is_consequential(name)) {
        add_name(&omissions->consequential, name);
    }
}

/* Of a folder that leads to something in view, the part that is needed is taken to be shown. */
static bool is_out_of_view(const struct view_builder *builder, const char *path)
{
    AUTO_FREE char *real = path[0] == '/' ? path_real(path) : NULL;

    if (!real || view_is_reserved(real) || path_is_within(real, "/dev") ||
        view_builder_shows(builder, path))
        return false;
    FOR_EACH (entry, builder->view)
        if (path_is_within(entry->path, real))
            return false;
    return true;
}

static char *describe(struct slice name, const char *path)
{
    return mem_format("%.*s names %s, which is not shown; if the command needs it, add --read %s",
                      SLICE_ARG(name), path, shell_word_of(path).text);
}

void env_omissions_add_passed(struct env_omissions *omissions, const char *variable)
{
    struct slice name = variable_name(variable), entry;

    if (!name_ends_in(pointers, name) || name_is_in(incidental, name))
        return;
    for (struct slice rest = value_of(variable); rest.len;) {
        slice_split(&rest, ':', &entry);

        AUTO_FREE char *path = slice_dup(entry);

        if (is_out_of_view(omissions->builder, path)) {
            view_builder_omit(omissions->builder, describe(name, path), true);
            return;
        }
    }
}

char *env_omissions_narrow(struct env_omissions *omissions, const char *variable)
{
    struct slice name = variable_name(variable), rest = value_of(variable), entry;
    AUTO_BUF struct buf kept = {0};

    for (bool has_more = true; has_more;) {
        has_more = slice_split(&rest, ':', &entry);

        AUTO_FREE char *path = slice_dup(entry);

        if (path[0] != '/' || view_builder_shows(omissions->builder, path)) {
            buf_format(&kept, "%c%s", buf_len(&kept) ? ':' : '=', path);
            continue;
        }
        if (slice_ends(entry, S("/*"))) /* Java's way to name each jar in a folder */
            path[entry.len - 2] = '\0';
        if (access(path, F_OK) == 0)
            view_builder_warn(omissions->builder, describe(name, path));
    }
    return buf_len(&kept) ? mem_format("%.*s%s", SLICE_ARG(name), buf_string(&kept)) : NULL;
}

void env_omissions_finish(struct env_omissions *omissions)
{
    const char *names = buf_string(&omissions->consequential);

    if (*names)
        view_builder_warn(
            omissions->builder,
            mem_format("not passed in, so programs may act otherwise than outside: %s; to "
                       "keep that, add --env-allow %s",
                       names, names));
    if (buf_len(&omissions->secret))
        view_builder_omit(omissions->builder,
                          mem_format("not passed in, for looking secret: %s; if the command needs "
                                     "one, add --secret NAME@HOST, or --env NAME to show its value",
                                     buf_string(&omissions->secret)),
                          true);
    buf_free(&omissions->consequential);
    buf_free(&omissions->secret);
}
