#include "config/loader.h"

#include "base/escape.h"

struct draft *loader_draft(struct loader *loader, struct slice name, struct source_location place)
{
    struct draft *draft = draft_of(hash_table_find(&loader->drafts, name));

    if (!draft) {
        draft = NEW(struct draft);
        draft->service = NEW(struct service);
        *draft->service = (struct service){.name = slice_dup(name), .place = place};
        VEC_PUSH(loader->policy->services, draft->service);
        hash_table_add(&loader->drafts, &draft->entry, slice_of(draft->service->name));
    }
    return draft;
}

bool loader_no_such_service(struct loader *loader, struct slice name, struct source_location place,
                            const char *verb)
{
    struct nearest nearest = {.word = name};

    FOR_EACH_DRAFT (draft, loader)
        if (draft->is_defined)
            nearest_offer(&nearest, draft->service->name);
    source_location_error(place, loader->error, "there is no service '%.*s' to %s",
                          EXCERPT_ARG(name), verb);
    if (nearest.best)
        return error_set(loader->error, "%s; did you mean '%s'?", loader->error->text,
                         nearest.best);
    return error_set(loader->error, "%s; load the policy that defines it", loader->error->text);
}

char *loader_absolute_path(struct loader *loader, const char *path, struct source_location place)
{
    const char *base = loader->document ? loader->document->folder : ".";
    struct slice rest = slice_of(path);

    if (path[0] == '/')
        return mem_strdup(path);
    if (slice_skip(&rest, S("~/"))) {
        base = loader->bundle->home;
        if (!base || base[0] != '/') {
            source_location_error(place, loader->error,
                                  "'~' needs HOME to be set to an absolute path");
            return NULL;
        }
    } else if (path[0] == '$') {
        source_location_error(place, loader->error,
                              "variables are not expanded here; for HOME, write ~/");
        return NULL;
    } else if (!base) {
        source_location_error(place, loader->error, "a preset has no folder for '%s' to be in",
                              path);
        return NULL;
    }
    slice_skip(&rest, S("./"));
    return mem_format("%s/%s", strcmp(base, "/") == 0 ? "" : base, rest.ptr);
}

void loader_note_password(struct loader *loader)
{
    if (loader->document && loader->document->path)
        strings_add(&loader->files_with_passwords, loader->document->path);
}

void loader_free(struct loader *loader)
{
    for (struct draft *draft = draft_of(loader->drafts.oldest), *next; draft; draft = next) {
        next = draft_of(draft->entry.newer);
        route_clear(&draft->route);
        free(draft);
    }
    hash_table_free(&loader->drafts);
    route_clear(&loader->upstream);
    free(loader->secrets.items);
    free(loader->first_references.items);
    free(loader->seen.items);
    FOR_EACH (package, loader->packages)
        free(package->url);
    free(loader->packages.items);
    free(loader->settings.items);
    FOR_EACH (file, loader->ca_files)
        free(file->path);
    free(loader->ca_files.items);
    strings_free(&loader->files_with_passwords);
    EVP_MD_CTX_free(loader->digest);
}
