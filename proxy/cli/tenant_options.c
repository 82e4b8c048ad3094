#include "cli/tenant_options.h"

#include "auth/token.h"
#include "base/print.h"
#include "config/loader.h"

const struct option_spec folder_option_specs[] = {
    {"policy-dir", 0, OPTION_VALUE, ARGUMENT(policy_dir), "DIR",
     "each NAME.yaml here is a gateway's tenant NAME"},
    {"secrets-dir", 0, OPTION_VALUE, ARGUMENT(secrets_dir), "DIR",
     "such a tenant reads secrets only below NAME/ here"},
    {0},
};

const struct option_spec tenant_option_specs[] = {
    {"tenant", 0, OPTION_VALUE, ARGUMENT(tenant), "NAME", "look at only this one of the tenants"},
    {"merge", 0, OPTION_FLAG, ARGUMENT(merge), NULL,
     "read -p files that state names as one policy, as run does"},
    {0},
};

static size_t count_files(const struct strings *policies)
{
    size_t count = 0;

    FOR_EACH (option, *policies)
        count += loader_names_file(*option);
    return count;
}

static bool loads(struct config *config)
{
    bool has_loaded = config != NULL;

    config_free(config);
    return has_loaded;
}

/* One file may extend another's services. No gateway could serve those, so they are a run's. */
static bool load_only_together(const struct chosen_tenants *tenants)
{
    struct error ignored;

    FOR_EACH (file, tenants->named.files) {
        if (loads(named_policies_load(&tenants->named, *file, tenants->options, &ignored)))
            continue;
        if (!loads(config_load(tenants->options, &ignored)))
            return false;
        print_line(PRINT_NOTICE,
                   "%s does not load by itself, so the files are read as one policy, as run does",
                   *file);
        return true;
    }
    return false;
}

static void choose(struct chosen_tenants *tenants, const char *wanted, struct chosen_tenant tenant)
{
    if (!wanted || strcmp(wanted, tenant.name) == 0)
        VEC_PUSH(tenants->all, tenant);
}

bool chosen_tenants_find(struct chosen_tenants *tenants, const struct arguments *arguments,
                         struct error *error)
{
    struct named_policies *named = &tenants->named;
    bool is_gateway = arguments->policy_dir || arguments->secrets_dir || arguments->tenant;
    bool is_run = arguments->merge || arguments->project;

    tenants->options = &arguments->policy;
    if (is_gateway && is_run)
        return error_set(error, "--%s: it is for a run, which has no tenants; leave it out",
                         arguments->merge ? "merge" : "project");
    if (!is_gateway && (is_run || count_files(&arguments->policy.policies) < 2))
        return true;

    /* What a gateway cannot read, such as a pipe, may still be a run's. */
    if (!named_policies_find(&arguments->policy, named, error))
        return !is_gateway;
    if (!is_gateway && (named->files.count < 2 || load_only_together(tenants)))
        return true;
    if (!named_policies_list(named, arguments->policy_dir, arguments->secrets_dir, error))
        return false;

    /* The gateway's own settings then come from the shared files alone. */
    if (named->folder && !named->files.count &&
        !loads(named_policies_load(named, NULL, tenants->options, error)))
        return false;
    tenants->are_apart = true;
    for (size_t i = 0; i < named->files.count; i++)
        choose(tenants, arguments->tenant,
               (struct chosen_tenant){named->names.items[i], named->files.items[i]});
    FOR_EACH (name, named->in_folder.names)
        choose(tenants, arguments->tenant, (struct chosen_tenant){*name, NULL});
    if (tenants->all.count)
        return true;
    if (arguments->tenant)
        return error_set(
            error,
            "--tenant: there is no %s.yaml in --policy-dir, and no -p file has the name '%s'",
            arguments->tenant, arguments->tenant);
    return error_set(error, "--policy-dir: %s has no tenant; each is a file NAME.yaml",
                     named->folder);
}

static bool check_name(const struct named_policies *named, const struct chosen_tenant *tenant,
                       struct error *error)
{
    AUTO_FREE char *file =
        tenant->file ? mem_strdup(tenant->file) : tenant_file_path(named->folder, tenant->name);

    for (size_t i = 0; i < named->files.count; i++)
        if (named->files.items[i] != tenant->file &&
            strcmp(named->names.items[i], tenant->name) == 0)
            return error_set(error, "%s: it and %s are both named '%s'; rename one", file,
                             named->files.items[i], tenant->name);
    return token_is_name(slice_of(tenant->name)) ||
           error_set(error, "%s: no token can name it: its 'name' takes " TOKEN_NAME_RULE, file);
}

struct config *chosen_tenants_load(const struct chosen_tenants *tenants,
                                   const struct chosen_tenant *tenant, struct error *error)
{
    const struct named_policies *named = &tenants->named;
    AUTO_CONFIG struct config *config =
        tenant->file ? named_policies_load(named, tenant->file, tenants->options, error)
                     : named_policies_load_confined(named, tenant->name, tenants->options, error);

    return config && check_name(named, tenant, error) ? STEAL(config) : NULL;
}

void chosen_tenants_free(struct chosen_tenants *tenants)
{
    named_policies_free(&tenants->named);
    free(tenants->all.items);
}
