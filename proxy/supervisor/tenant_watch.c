#include "supervisor/tenant_watch.h"

#include "supervisor/reload.h"
#include "supervisor/state.h"

void tenant_watch_open(struct tenant_watch *tenants, const struct tenant_files *at_start)
{
    FOR_EACH (file, at_start->misnamed)
        strings_add(&tenants->misnamed, *file);
}

void tenant_watch_close(struct tenant_watch *tenants)
{
    strings_free(&tenants->misnamed);
}

/* A file must be missing at two looks running, since an editor may remove it before it writes it
 * anew. False if one has been missing only once. */
static bool remove_missing(struct supervisor *supervisor, const struct strings *names)
{
    bool is_settled = true;

    FOR_EACH (unit, supervisor->units) {
        bool is_missing = unit->is_confined && !strings_search(names, unit->stated_name);

        if (is_missing && unit->was_missing) {
            if (unit->served_names.count)
                reload_report_removal(supervisor, unit->stated_name);
            units_remove(&supervisor->units, unit);
        } else {
            unit->was_missing = is_missing;
            is_settled &= !is_missing;
        }
    }
    return is_settled;
}

/* False if one has to wait for room. */
static bool add_new(struct file_watch *watch, const struct strings *names)
{
    CLEANUP(strings_free) struct strings known = {0};
    size_t place = 0;

    FOR_EACH (unit, *watch->units)
        if (unit->is_confined)
            strings_add(&known, unit->stated_name);
    strings_sort(&known);
    FOR_EACH (name, *names) {
        if (strings_search(&known, *name))
            continue;
        if (!units_add_confined(watch->units, &place, watch->folder, *name))
            return false;
        file_watch_hurry(watch);
    }
    return true;
}

/* A folder that cannot be read says nothing of which tenants are meant to go. */
void tenant_watch_follow(struct tenant_watch *tenants, struct file_watch *watch,
                         struct supervisor *supervisor)
{
    const struct folder_listing *listing = &watch->listing;
    uint64_t hash = slice_hash((struct slice){listing->entries, listing->len});
    CLEANUP(tenant_files_free) struct tenant_files files = {0};
    struct error error;

    if (hash == tenants->listing_hash && !listing->failure)
        return;

    bool is_sound = tenant_files_parse(&files, listing, watch->folder, &error);

    if (!is_sound && !tenants->has_complained)
        reload_report_failure(supervisor, NULL, error.text);
    tenants->has_complained = !is_sound;
    tenants->listing_hash = 0;
    if (listing->failure)
        return;
    tenant_files_warn(&files, &tenants->misnamed, watch->folder);
    strings_free(&tenants->misnamed);
    tenants->misnamed = files.misnamed;
    files.misnamed = (struct strings){0};

    bool are_removed = remove_missing(supervisor, &files.names);

    if (add_new(watch, &files.names) && are_removed)
        tenants->listing_hash = hash;
    worker_process_update(&supervisor->worker);
}
