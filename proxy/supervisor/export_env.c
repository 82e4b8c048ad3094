#include "supervisor/export_env.h"

#include "base/escape.h"
#include "base/file.h"
#include "base/path.h"
#include "base/print.h"
#include "ca/trust.h"
#include "policy/session_reference.h"
#include "supervisor/export_home.h"
#include "supervisor/workload_env.h"
#include "json/writer.h"

bool export_list_variables(const struct tenant *tenant, const char *folder,
                           struct strings *variables, struct error *error)
{
    trust_list_portable_variables(folder, variables);
    export_home_list_variables(tenant, folder, variables);
    return environment_declare(variables, tenant, error);
}

/* Dotenv has no standard. Every reader agrees on a bare value, and `docker run --env-file` knows no
 * other kind, so quotes are a last resort. */
static void add_dotenv_value(struct buf *out, const char *value)
{
    struct slice text = slice_of(value);

    if (!strpbrk(value, "\"#$'\\`\r\n") && slice_trim(text).len == text.len) {
        buf_add(out, text);
    } else if (!strpbrk(value, "'\\\r\n")) {
        buf_format(out, "'%s'", value);
    } else {
        buf_add_byte(out, '"');
        for (; *value; value++) {
            if (strchr("\"$\\\r\n", *value))
                buf_add_byte(out, '\\');
            buf_add(out, *value == '\n'   ? S("n")
                         : *value == '\r' ? S("r")
                                          : (struct slice){value, 1});
        }
        buf_add_byte(out, '"');
    }
}

static void add_json(struct buf *out, const struct strings *variables)
{
    struct json_writer json = {.out = out};

    json_begin_object(&json, NULL);
    FOR_EACH (variable, *variables) {
        struct slice name = variable_name(*variable);

        json_write_name(&json, name);
        json_write_string(&json, NULL, *variable + name.len + 1);
    }
    json_end_object(&json);
    json_end_line(&json);
}

void export_format(struct buf *out, const struct strings *variables, enum export_form form)
{
    if (form == EXPORT_JSON) {
        add_json(out, variables);
        return;
    }
    FOR_EACH (variable, *variables) {
        struct slice name = variable_name(*variable);
        const char *value = *variable + name.len + 1;

        if (form == EXPORT_NULL) {
            buf_add(out, (struct slice){*variable, strlen(*variable) + 1});
            continue;
        }
        buf_format(out, "%s%.*s=", form == EXPORT_SHELL ? "export " : "", SLICE_ARG(name));
        if (form == EXPORT_SHELL)
            escape_shell_word(out, slice_of(value));
        else
            add_dotenv_value(out, value);
        buf_add_byte(out, '\n');
    }
}

/* The workload may be any user, so what is made here is open to all whatever the umask. */
char *export_make_folder(const char *folder, struct error *error)
{
    bool made = file_make_public_folders(folder, error);
    char *path = !made ? NULL : folder[0] == '/' ? mem_strdup(folder) : path_real(folder);

    if (made && !path)
        error_errno(error, "cannot export to %s", folder);
    return path;
}

bool export_check(const char *folder, const char *private_folder, struct error *error)
{
    /* If it cannot be made, whatever needs it will say so. */
    AUTO_FREE char *inner =
        file_make_folders(private_folder, error) ? path_real(private_folder) : NULL;
    AUTO_FREE char *outer = path_real(folder);
    struct slice rest = slice_of(inner);

    if (!*folder)
        return error_set(error, "--export takes a folder, such as /run/keymoat");
    if (outer && slice_skip(&rest, slice_of(outer)) && (!rest.len || *rest.ptr == '/' || !outer[1]))
        return error_set(error,
                         "--export %s would show the workload the keys in %s: export to a folder "
                         "of its own",
                         folder, private_folder);
    return true;
}

static bool write_variables(const char *folder, const char *name, const struct strings *variables,
                            enum export_form form, struct error *error)
{
    AUTO_FREE char *path = mem_format("%s/%s", folder, name);
    AUTO_BUF struct buf text = {0};

    export_format(&text, variables, form);
    return file_replace(path, buf_slice(&text), 0644, error);
}

/* The variables come last, so that whoever finds them finds the files that they name. */
bool export_write(const char *folder, const struct authority *authority,
                  const struct tenant *tenant, struct error *error)
{
    AUTO_FREE char *seen = export_make_folder(folder, error);
    CLEANUP(strings_free) struct strings variables = {0};
    CLEANUP(trust_free) struct trust trust = {0};

    if (!seen || !export_list_variables(tenant, seen, &variables, error) ||
        !trust_build_portable(authority, folder, &trust, error))
        return false;
    FOR_EACH (variable, variables)
        if (session_is_referred_to(slice_of(*variable)))
            return error_set(error,
                             "--export serves every session alike, and so cannot set %s; have each "
                             "client read the gateway's /env",
                             *variable);
    FOR_EACH (file, trust.files)
        if (!file_replace(file->path, file->content, 0644, error))
            return false;
    return export_home_write(folder, seen, tenant, error) &&
           write_variables(folder, "env", &variables, EXPORT_DOTENV, error) &&
           write_variables(folder, "env.sh", &variables, EXPORT_SHELL, error);
}
