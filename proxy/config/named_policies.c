#include "config/named_policies.h"

#include <sys/stat.h>

#include "base/file.h"
#include "base/path.h"
#include "config/schema.h"

/* A file that does not parse must not keep the others from starting, so its lines are tried one by
 * one. With no `name` among them it may be meant for every client, and then nothing can start. */
static char *name_in_broken_file(struct slice text, const char *path)
{
    slice_skip(&text, S("\xef\xbb\xbf"));
    for (struct slice line; text.len;) {
        CLEANUP(document_free) struct document document = {0};
        struct error ignored;

        slice_split(&text, '\n', &line);
        if (!slice_starts(line, S("name:")) ||
            !document_parse(&document, line, path, &(struct document_size){0}, &ignored))
            continue;

        const struct node *name = schema_find(document.root, "name");

        if (name && name->kind == NODE_TEXT)
            return mem_strdup(name->text);
    }
    return NULL;
}

/* `*name` stays NULL if the file states none. */
static bool read_name(const char *path, char **name, struct error *error)
{
    AUTO_BUF struct buf bytes = {0};
    CLEANUP(document_free) struct document document = {0};
    struct stat info;

    if (stat(path, &info) == 0 && (S_ISFIFO(info.st_mode) || S_ISCHR(info.st_mode)))
        return error_set(error, "%s can be read only once; with --listen, name a file", path);
    if (!file_read(path, POLICY_BYTES_MAX, &bytes, error))
        return false;
    if (!document_parse(&document, buf_slice(&bytes), path, &(struct document_size){0}, error))
        return (*name = name_in_broken_file(buf_slice(&bytes), path)) != NULL;

    const struct node *node = document.root ? schema_find(document.root, "name") : NULL;

    if (node && node->kind != NODE_NULL)
        *name = mem_strdup(node->kind == NODE_TEXT ? node->text : "");
    return true;
}

bool named_policies_find(const struct policy_options *options, struct named_policies *named,
                         struct error *error)
{
    FOR_EACH (option, options->policies) {
        char *name = NULL;

        if (strings_contain(&named->files, *option))
            continue;
        if (loader_names_file(*option) && !read_name(*option, &name, error))
            return false;
        strings_add(name ? &named->files : &named->shared, *option);
        if (name)
            VEC_PUSH(named->names, name);
    }
    return true;
}

/* Its links are left in, since a deployment may point them elsewhere. For free(). */
static char *make_absolute(const char *path, const char *option, struct error *error)
{
    AUTO_FREE char *here = path[0] == '/' ? NULL : path_real(".");
    struct slice rest = slice_of(path);

    if (!rest.len || (path[0] != '/' && !here)) {
        error_set(error, "%s needs a folder's path", option);
        return NULL;
    }
    while (rest.len > 1 && slice_ends(rest, S("/")))
        rest.len--;
    slice_skip(&rest, S("./"));
    return here ? mem_format("%s/%.*s", here[1] ? here : "", SLICE_ARG(rest)) : slice_dup(rest);
}

bool named_policies_list(struct named_policies *named, const char *folder, const char *secrets_dir,
                         struct error *error)
{
    CLEANUP(folder_listing_close) struct folder_listing listing = {0};

    if (!folder)
        return !secrets_dir ||
               error_set(error, "--secrets-dir is for the tenants of --policy-dir; add that");
    if (!(named->folder = make_absolute(folder, "--policy-dir", error)) ||
        (secrets_dir && !(named->secrets_dir = make_absolute(secrets_dir, "--secrets-dir", error))))
        return false;
    folder_listing_open(&listing);
    folder_listing_read(&listing, named->folder);
    if (!tenant_files_parse(&named->in_folder, &listing, named->folder, error))
        return false;
    tenant_files_warn(&named->in_folder, &(struct strings){0}, named->folder);
    return true;
}

void named_policies_free(struct named_policies *named)
{
    free(named->folder);
    free(named->secrets_dir);
    tenant_files_free(&named->in_folder);
    strings_free(&named->files);
    strings_free(&named->names);
    strings_free(&named->shared);
}

static bool role_has_changed(const char *file, const char *verb, struct error *error)
{
    return error_set(error,
                     "%s has %s its 'name', which decides whether it applies to every client; "
                     "that takes a restart",
                     file, verb);
}

static bool check_roles(const struct strings *named_files, const char *file, struct error *error)
{
    FOR_EACH (other, *named_files)
        if (!file || strcmp(*other, file) != 0)
            return role_has_changed(*other, "gained", error);
    return !file || named_files->count || role_has_changed(file, "lost", error);
}

struct config *named_policies_load(const struct named_policies *named, const char *file,
                                   const struct policy_options *options, struct error *error)
{
    CLEANUP(strings_free) struct strings policies = {0};
    struct policy_options own = *options;

    if (file) /* first, since a policy has the first name that it meets */
        strings_add(&policies, file);
    FOR_EACH (option, named->shared)
        strings_add(&policies, *option);
    own.policies = policies;

    AUTO_CONFIG struct config *config = config_load(&own, error);

    if (!config || !check_roles(&config->named_files, file, error))
        return NULL;
    if (!config->policy->name)
        config->policy->name = mem_strdup("default");
    return STEAL(config);
}

struct config *named_policies_load_confined(const struct named_policies *named, const char *name,
                                            const struct policy_options *options,
                                            struct error *error)
{
    AUTO_FREE char *file = tenant_file_path(named->folder, name);
    const struct confined_tenant tenant = {name, file, named->secrets_dir};
    struct policy_options own = *options;

    own.tenant = &tenant;
    return named_policies_load(named, NULL, &own, error);
}
