/* Resolving: from files, presets and options to a bundle, and to the settings of the sandbox and of
 * the server. */
#include "config/load.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/encode.h"
#include "base/file.h"
#include "base/path.h"
#include "config/confinement.h"
#include "config/conflicts.h"
#include "config/forge_repositories.h"
#include "config/implicit.h"
#include "config/schema.h"
#include "config/session_references.h"
#include "config/session_secrets.h"

static const struct address_range default_dns_pool = {{AF_INET, {198, 18}}, 15};
static const struct node empty_document = {.kind = NODE_NULL};

/* Each part goes in with its kind and length, so that no two policies hash the same bytes. */
static void digest_add(struct loader *loader, const char *kind, struct slice bytes)
{
    AUTO_FREE char *prefix = mem_format("%s %zu\n", kind, bytes.len);

    if (!EVP_DigestUpdate(loader->digest, prefix, strlen(prefix)) ||
        !EVP_DigestUpdate(loader->digest, bytes.ptr, bytes.len))
        abort();
}

static bool same_source(const struct source *a, const struct source *b)
{
    if (a->project_file && b->project_file)
        return a->project_file == b->project_file;
    return a->preset == b->preset && a->device == b->device && a->inode == b->inode;
}

/* Sets `is_new` unless the source has been read already, as when two files include a third. */
static bool enter_source(struct loader *loader, const struct source *source,
                         struct source_location place, bool *is_new)
{
    unsigned depth = 0;

    for (const struct source *outer = source->includer; outer; outer = outer->includer, depth++)
        if (same_source(outer, source))
            return source_location_error(place, loader->error,
                                         "including %s makes a cycle: it is already being read",
                                         outer->label);
    *is_new = false;
    FOR_EACH (seen, loader->seen)
        if (same_source(seen, source))
            return true;
    if (depth > POLICY_INCLUDES_MAX)
        return source_location_error(
            place, loader->error, "includes nest deeper than the limit of %d", POLICY_INCLUDES_MAX);
    if (loader->seen.count == POLICY_FILES_MAX)
        return source_location_error(place, loader->error,
                                     "the policy has more than the limit of %d files",
                                     POLICY_FILES_MAX);
    VEC_PUSH(loader->seen, *source);
    *is_new = true;
    return true;
}

bool loader_has_one_option(const struct loader *loader)
{
    const struct policy_options *options = loader->options;

    size_t implicit = (size_t)(options->defaults != NULL) + (options->project != NULL);

    return !options->tenant &&
           options->policies.count + options->allows.count + options->secrets.count + implicit == 1;
}

bool loader_read_source(struct loader *loader, const struct source *source, struct slice bytes)
{
    struct bundle *bundle = loader->bundle;
    const struct bundle_document *outer_document = loader->document;
    const struct source *outer_source = loader->source;

    strings_add(&bundle->labels, source->label);
    digest_add(loader, "policy", bytes);

    struct bundle_document document = {
        .label = bundle->labels.items[bundle->labels.count - 1],
        .is_included = source->includer != NULL,
        .is_alone = !source->includer && loader_has_one_option(loader),
        .is_implicit = loader->is_implicit,
        .is_confined = loader->is_confined,
    };

    if (!source->preset) {
        document.path = mem_strdup(source->path);
        document.folder = mem_strdup(source->folder);
    }
    loader->source = source;
    loader->document = &document;

    bool done =
        document_parse(&document.tree, bytes, document.label, &loader->spent, loader->error);

    if (!document.tree.root)
        document.tree.root = &empty_document;
    else if (done && loader->options->admit == ADMIT_ALONE)
        keys_keep_admit((struct node *)document.tree.root);
    done =
        done &&
        (!confinement_limits_keys(loader) || confinement_check_file(loader, document.tree.root)) &&
        references_note_in_document(loader, document.tree.root) &&
        keys_read_settings(loader, document.tree.root, loader->config);
    loader->source = outer_source;
    loader->document = outer_document;
    VEC_PUSH(bundle->documents, document);
    return done;
}

static bool no_such_preset(struct loader *loader, const char *name, struct source_location place)
{
    const char *meant = preset_nearest(name);

    if (meant)
        return source_location_error(place, loader->error,
                                     "there is no preset '%s'; did you mean '%s'?", name, meant);
    return source_location_error(
        place, loader->error,
        "there is no preset '%.64s' (see 'keymoat presets'); for a file, write ./%.64s", name,
        name);
}

static bool include_preset(struct loader *loader, const char *name, struct source_location place)
{
    AUTO_FREE char *label = mem_format("preset %s", name);
    struct source source = {
        .label = label, .preset = preset_find(name), .includer = loader->source};
    bool is_new = false;

    if (!source.preset)
        return no_such_preset(loader, name, place);
    if (implicit_is_other_agent(loader, source.preset))
        return true;
    return enter_source(loader, &source, place, &is_new) &&
           (!is_new || loader_read_source(loader, &source, source.preset->text));
}

/* The folder in which `path` was named. Its last part may be a link to somewhere short-lived. */
static char *folder_of(const char *path)
{
    AUTO_FREE char *folder =
        slice_dup((struct slice){path, (size_t)(strrchr(path, '/') - path) + 1});

    return path_real(folder);
}

static bool read_file(struct loader *loader, const char *path, struct buf *bytes)
{
    if (!inputs_read(loader->options->inputs, path, POLICY_BYTES_MAX, bytes, loader->error))
        return false;
    loader->bytes_read += buf_len(bytes);
    if (loader->bytes_read > POLICY_BYTES_MAX)
        return error_set(loader->error, "with %s, the policy is larger than the limit of %zu MiB",
                         path, POLICY_BYTES_MAX / MIB);

    /* A pipe has no path that would need protecting. */
    struct stat info;

    if (stat(path, &info) == 0 && S_ISREG(info.st_mode))
        strings_add(&loader->config->sandbox.policy_files, path);
    return true;
}

static bool include_file(struct loader *loader, const char *name, struct source_location place)
{
    AUTO_FREE char *path = loader_absolute_path(loader, name, place);

    if (!path)
        return false;

    AUTO_FREE char *folder = folder_of(path);
    AUTO_BUF struct buf bytes = {0};
    struct source source = {
        .label = loader->document ? path : name,
        .path = path,
        .folder = folder,
        .includer = loader->source,
    };
    struct stat info;
    bool is_new = false;

    inputs_note(loader->options->inputs, path); /* so that it is noticed when it comes back */
    if (!folder || stat(path, &info) != 0) {
        error_errno(loader->error, "cannot read %s", source.label);
        return source_location_prefix(place, loader->error);
    }
    source.device = info.st_dev;
    source.inode = info.st_ino;
    if (!enter_source(loader, &source, place, &is_new))
        return false;
    if (!is_new)
        return true;
    if (S_ISDIR(info.st_mode))
        return source_location_error(place, loader->error,
                                     "%s is a folder: name a file in it, or for a gateway's "
                                     "tenants give it as --policy-dir",
                                     source.label);
    if (!read_file(loader, path, &bytes))
        return source_location_prefix(place, loader->error);
    /* A failed write leaves a file empty. Beside other sources, it may have held the rules that
     * deny. */
    if (buf_len(&bytes) == 0 && (source.includer || loader->options->admit == ADMIT_ALONE ||
                                 !loader_has_one_option(loader)))
        return source_location_error(place, loader->error,
                                     "%s is empty; if that is meant, write 'version: 1' in it",
                                     source.label);
    return loader_read_source(loader, &source, buf_slice(&bytes));
}

static bool include_project_file(struct loader *loader, const char *name,
                                 struct source_location place)
{
    const struct project_files *files = loader->options->project;
    const struct project_file *file = name ? project_files_find(files, name) : NULL;

    if (!file)
        return source_location_error(place, loader->error,
                                     "this is not among the trusted files; run 'keymoat trust'");

    AUTO_FREE char *path = mem_format("%s/%s", files->folder, name), *folder = path_parent(path);
    const struct source source = {
        .label = path,
        .path = path,
        .folder = folder,
        .project_file = file,
        .device = file->device,
        .inode = file->inode,
        .includer = loader->source,
    };
    bool is_new = false;

    if (!enter_source(loader, &source, place, &is_new))
        return false;
    strings_add(&loader->config->sandbox.policy_files, path);
    return !is_new || loader_read_source(loader, &source, buf_slice(&file->content));
}

bool loader_names_file(const char *name)
{
    const char *dot = strrchr(name, '.');

    return !loader_names_packages(name) && !loader_forge_preset(name) &&
           (strchr(name, '/') || (dot && http_list_contains(S(".yaml,.yml,.json"), slice_of(dot))));
}

bool config_names_file(const char *name)
{
    return !loader_names_packages(name) && !loader_forge_preset(name) && loader_names_file(name);
}

bool loader_include(struct loader *loader, const char *name, struct source_location place)
{
    if (loader->options->admit == ADMIT_ALONE && !loader_names_file(name))
        return true;
    if (loader_names_packages(name)) {
        loader_defer_packages(loader, name, place);
        return true;
    }
    if (loader_forge_preset(name))
        return loader_name_repository(loader, name, place) &&
               include_preset(loader, loader_forge_preset(name), place);
    if (!loader_names_file(name))
        return include_preset(loader, name, place);
    if (loader->is_confined)
        return source_location_error(place, loader->error,
                                     "a tenant can include only presets; the gateway's operator "
                                     "can give a file to all tenants with -p");
    if (!loader->source || !loader->source->project_file)
        return include_file(loader, name, place);

    AUTO_FREE char *resolved = project_files_resolve(loader->source->project_file->name, name);

    return include_project_file(loader, resolved, place);
}

/* They come last, so that a preset which is also named on the command line is as strict as ever. */
static bool include_implicit(struct loader *loader)
{
    const struct policy_options *options = loader->options;
    const struct source_location place = {.file = "--project"};

    loader->has_named_agent = loader->config->sandbox.agents.names.count > 0;
    loader->is_implicit = true;
    loader->config->has_defaults = options->defaults != NULL;
    loader->config->project_folder = options->project ? mem_strdup(options->project->folder) : NULL;
    return (!options->defaults || include_file(loader, options->defaults, place)) &&
           (!options->project || include_project_file(loader, PROJECT_POLICY_NAME, place));
}

static void digest_add_each(struct loader *loader, const char *kind, const struct strings *list)
{
    FOR_EACH (item, *list)
        digest_add(loader, kind, slice_of(*item));
}

/* The documents are in the digest already. */
static void finish_hash(struct loader *loader)
{
    const struct policy_options *options = loader->options;
    AUTO_BUF struct buf hex = {0};
    unsigned char sum[EVP_MAX_MD_SIZE];
    unsigned len;

    digest_add_each(loader, "secret", &options->secrets);
    digest_add_each(loader, "allow", &options->allows);
    digest_add_each(loader, "repository", &loader->bundle->repositories);
    digest_add_each(loader, "push", &loader->bundle->pushes);
    digest_add_each(loader, "read", &options->reads);
    digest_add_each(loader, "write", &options->writes);
    digest_add_each(loader, "deny", &options->denials);
    digest_add_each(loader, "env", &options->env.set);
    digest_add_each(loader, "env-allow", &options->env.allow);
    if (options->env.strict || options->env.passthrough)
        digest_add(loader, "env-mode", options->env.strict ? S("strict") : S("passthrough"));
    if (options->learn)
        digest_add(loader, "learn", S(""));
    if (loader->bundle->asks)
        digest_add(loader, "ask", S(""));
    FOR_EACH (registry, loader->bundle->registries) {
        if (registry->is_chosen)
            digest_add(loader, "private registry", slice_of(registry->service));
        if (registry->variable)
            digest_add(loader, "registry token", slice_of(registry->variable));
    }
    if (!EVP_DigestFinal_ex(loader->digest, sum, &len))
        abort();
    encode_hex(&hex, (struct slice){(const char *)sum, len});
    memcpy(loader->policy->hash, buf_string(&hex), sizeof(loader->policy->hash));
}

static void begin_bundle(struct bundle *bundle, const struct policy_options *options)
{
    const char *home = getenv("HOME");

    FOR_EACH (secret, options->secrets)
        strings_add(&bundle->secrets, *secret);
    FOR_EACH (allow, options->allows)
        strings_add(&bundle->allows, *allow);
    bundle->learns = options->learn != NULL;
    bundle->is_live = options->is_live;
    bundle->asks = options->ask && options->is_live;
    bundle->home = home ? mem_strdup(home) : NULL;
    bundle->real_home = home ? path_real(home) : NULL;
    bundle->real_cwd = path_real(".");
}

static bool resolve(struct loader *loader)
{
    const struct policy_options *options = loader->options;

    if (!EVP_DigestInit_ex(loader->digest, EVP_sha256(), NULL))
        return error_set(loader->error, "OpenSSL does not provide SHA-256");
    begin_bundle(loader->bundle, options);
    if (!references_note_in_options(loader))
        return false;
    FOR_EACH (name, options->policies)
        if (!loader_include(loader, *name, (struct source_location){.file = "--policy"}))
            return false;
    if (options->tenant && !confinement_include_tenant(loader))
        return false;
    if (!include_implicit(loader) || !loader_add_grants(loader, options) ||
        !loader_add_packages(loader))
        return false;
    if (!loader_resolve_forges(loader) || !keys_check_admit_place(loader))
        return false;
    finish_hash(loader);
    return loader_add_env_options(loader, &options->env);
}

static bool check_ca_file(struct loader *loader, const struct named_file *file)
{
    struct stat info;

    inputs_note(loader->options->inputs, file->path);
    if (stat(file->path, &info) != 0) {
        error_errno(loader->error, "cannot read the CA file %s", file->path);
        return source_location_prefix(file->place, loader->error);
    }
    return S_ISREG(info.st_mode) ||
           source_location_error(file->place, loader->error,
                                 "%s is not a file; name a PEM file of certificates", file->path);
}

/* What only the compiled rules and the machine together can show. */
static bool check_compiled(struct loader *loader)
{
    if (!references_check_declared(loader))
        return false;
    if (loader->options->is_review)
        return conflicts_check(loader->policy, loader->error);
    FOR_EACH (file, loader->ca_files)
        if (!loader->options->is_elsewhere && !check_ca_file(loader, file))
            return false;
    FOR_EACH (path, loader->files_with_passwords) {
        char *real = path_real(*path);

        if (real) /* a pipe has no path, and leaves nothing to hide */
            VEC_PUSH(loader->config->sandbox.files_with_passwords, real);
    }
    /* A client would look for the profile in ~/.aws, which is not there. */
    if (loader->has_aws_keys) {
        strings_add(&loader->config->sandbox.superseded, "AWS_PROFILE");
        strings_add(&loader->config->sandbox.superseded, "AWS_DEFAULT_PROFILE");
    }
    loader_examine_sources(loader);
    return conflicts_check(loader->policy, loader->error) &&
           session_secrets_check(loader->policy, loader->error) && loader_finish_home_files(loader);
}

static void list_named_files(const struct bundle *bundle, struct strings *files)
{
    FOR_EACH (document, bundle->documents) {
        const struct node *name = schema_find(document->tree.root, "name");

        if (document->path && !document->is_included && !document->is_confined && name &&
            name->kind != NODE_NULL)
            strings_add(files, document->label);
    }
}

struct config *config_load(const struct policy_options *options, struct error *error)
{
    CLEANUP(bundle_free) struct bundle bundle = {0};
    AUTO_CONFIG struct config *config = NEW(struct config);

    config->policy = NEW(struct policy);
    config->server.dns_pool = default_dns_pool;

    CLEANUP(loader_free)
    struct loader loader = {
        .policy = config->policy,
        .config = config,
        .bundle = &bundle,
        .options = options,
        .digest = mem_must(EVP_MD_CTX_new()),
        .error = error,
    };

    if (!resolve(&loader) || !loader_compile(&loader) || !check_compiled(&loader))
        return NULL;
    config->policy->has_fixed_placeholders = options->fixes_placeholders;
    list_named_files(&bundle, &config->named_files);
    bundle_pack(&config->bundle, &bundle);
    return STEAL(config);
}

void config_free(struct config *config)
{
    if (!config)
        return;
    policy_free(config->policy);
    sandbox_settings_free(&config->sandbox);
    server_settings_free(&config->server);
    strings_free(&config->named_files);
    free(config->project_folder);
    buf_wipe(&config->bundle);
    free(config);
}
