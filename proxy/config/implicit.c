#include "config/implicit.h"

#include "config/schema.h"

char *config_defaults_path(void)
{
    const char *config = getenv("XDG_CONFIG_HOME"), *home = getenv("HOME");

    if (config && config[0] == '/')
        return mem_format("%s/keymoat/defaults.yaml", config);
    return home && home[0] == '/' ? mem_format("%s/.config/keymoat/defaults.yaml", home) : NULL;
}

bool implicit_is_other_agent(const struct loader *loader, const struct preset *preset)
{
    return loader->is_implicit && loader->has_named_agent && preset_is_agent(preset);
}

static bool defines(const struct node *root, const char *name)
{
    const struct node *services = root ? schema_find(root, "services") : NULL;
    const struct node *service = services ? schema_find(services, name) : NULL;

    return service && !schema_is_true(schema_find(service, "extend"));
}

static bool preset_defines(const struct preset *preset, const char *name)
{
    CLEANUP(document_free) struct document document = {0};
    struct error ignored;

    return slice_contains(preset->text, slice_of(name)) &&
           document_parse(&document, preset->text, preset->name, &(struct document_size){0},
                          &ignored) &&
           defines(document.root, name);
}

/* A package preset's services are named after it, and which there are depends on the machine. */
static bool is_of_preset(const char *name)
{
    AUTO_FREE char *first_word = slice_dup((struct slice){name, strcspn(name, "-=")});

    for (const struct preset *preset = presets; preset->name; preset++)
        if (preset_defines(preset, name))
            return true;
    return loader_names_packages(first_word);
}

static bool lacks_service(const struct loader *loader, struct slice name)
{
    if (!loader->document || !loader->document->is_implicit)
        return false;

    AUTO_FREE char *wanted = slice_dup(name);

    FOR_EACH (document, loader->bundle->documents)
        if (defines(document->tree.root, wanted))
            return false;
    return is_of_preset(wanted);
}

bool implicit_passes_over(struct loader *loader, struct slice name, struct source_location place)
{
    if (!lacks_service(loader, name))
        return false;
    if (!loader->options || !loader->options->is_review)
        return true;
    loader_draft(loader, name, place)->is_defined = true;
    return false;
}

bool implicit_is_preset(const struct loader *loader)
{
    return loader->document->is_implicit && !loader->document->path;
}
