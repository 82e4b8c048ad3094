#include "supervisor/units.h"

#include "config/tenant_folder.h"

void units_reserve(struct units *units, size_t more)
{
    if (units->count + more <= units->capacity)
        return;
    units->capacity = units->count + more;
    units->items = mem_resize(units->items, units->capacity, sizeof(*units->items));
}

struct unit *units_add(struct units *units, enum unit_kind kind, const char *file)
{
    if (units->count == units->capacity)
        units_reserve(units, units->count + 1);
    units->items[units->count] =
        (struct unit){.kind = kind, .file = file ? mem_strdup(file) : NULL};
    return &units->items[units->count++];
}

static void unit_clear(struct unit *unit)
{
    free(unit->file);
    free(unit->stated_name);
    strings_free(&unit->served_names);
    version_release(&unit->latest);
    version_release(&unit->good);
    version_release(&unit->installed);
}

static bool is_free(const struct unit *unit)
{
    return unit->kind == UNIT_VACANT && !unit->is_loading;
}

struct unit *units_add_confined(struct units *units, size_t *place, const char *folder,
                                const char *name)
{
    while (*place < units->count && !is_free(&units->items[*place]))
        ++*place;
    if (*place == units->capacity)
        return NULL;

    struct unit *unit =
        *place < units->count ? &units->items[*place] : units_add(units, UNIT_VACANT, NULL);

    unit_clear(unit);
    *unit = (struct unit){UNIT_TENANT, tenant_file_path(folder, name), .is_confined = true,
                          .stated_name = mem_strdup(name), .latest = version_new()};

    /* No file has this stamp, so it counts as changed, and is loaded once it stays the same. */
    VEC_PUSH(unit->latest->inputs, (struct input){mem_strdup(unit->file), {.size = UINT64_MAX}, 0});
    return unit;
}

static bool is_named(const char *name, const char *wanted)
{
    return name && strcmp(name, wanted) == 0;
}

/* A name stays with the tenant that has served it. Of two files that both ask for a free one,
 * neither gets it: its tokens must not lead to the wrong team's secrets, at this replica or
 * another. But a file of --policy-dir cannot keep a name from a -p file merely by asking, and has
 * no rival in its own folder, whose units come after those. */
static const struct unit *find_rival(const struct units *units, const struct unit *unit,
                                     const char *name)
{
    if (strings_contain(&unit->served_names, name))
        return NULL;
    FOR_EACH (other, *units) {
        if (unit->is_confined && other->is_confined)
            break;
        if (other != unit && ((!other->is_confined && is_named(other->stated_name, name)) ||
                              strings_contain(&other->served_names, name)))
            return other;
    }
    return NULL;
}

static char *check_name(struct units *units, struct unit *unit, const char *name)
{
    const struct unit *rival = find_rival(units, unit, name);

    free(unit->stated_name);
    unit->stated_name = mem_strdup(name);
    if (!rival)
        return NULL;
    if (!is_named(rival->stated_name, name))
        return mem_format("%s has had the name '%s', whose tokens would lead to %s; choose another "
                          "name, or restart once they are revoked",
                          rival->file, name, unit->file);
    return mem_format("%s and %s are both named '%s'; rename one",
                      (rival < unit ? rival : unit)->file, (rival < unit ? unit : rival)->file,
                      name);
}

static void drop_installed(struct units *units, struct unit *unit)
{
    strings_add(&units->dropped_names, units_name_of(units, unit->installed));
    version_release(&unit->installed);
}

void units_remove(struct units *units, struct unit *unit)
{
    if (unit->installed)
        drop_installed(units, unit);
    unit_clear(unit);
    *unit = (struct unit){UNIT_VACANT, .latest = version_new(), .is_loading = unit->is_loading};
}

static void make_good(struct units *units, struct unit *unit, struct version *version)
{
    if (unit->installed && unit->kind == UNIT_TENANT &&
        strcmp(units_name_of(units, unit->installed), units_name_of(units, version)) != 0)
        drop_installed(units, unit);
    if (unit->file && !strings_contain(&unit->served_names, version->name))
        strings_add(&unit->served_names, version->name);
    if (units_is_first_tenant(units, unit)) {
        version_release(&units->server_settings);
        units->server_settings = version_hold(version);
    }
    version->generation = ++units->generations;
    version_release(&unit->good);
    unit->good = version_hold(version);
}

static bool reserves(const struct version *version, const char *name)
{
    return version && strings_contain(&version->reserved_names, name);
}

/* The operator's units come before those of --policy-dir. For free(). */
static char *check_reserved(const struct units *units, const struct unit *tenant, const char *name)
{
    for (const struct unit *unit = units->items; !unit->is_confined; unit++)
        if (reserves(unit->latest, name) || reserves(unit->good, name))
            return mem_format("%s: the folder '%s' in --secrets-dir has files of the operator's, "
                              "which this tenant could read; rename the tenant, or move them",
                              tenant->file, name);
    return NULL;
}

bool units_accept(struct units *units, struct unit *unit, struct version *version, bool renews)
{
    bool is_same = !version->error && unit->good && version_is_same(version, unit->good);

    /* A tenant that recovers is put again too, so that the log shows its recovery. */
    bool is_put_again =
        unit->kind == UNIT_TENANT && (renews || (unit->latest && unit->latest->error));

    if (!version->error && unit->file)
        version->error = check_name(units, unit, version->name);
    if (!version->error && unit->is_confined)
        version->error = check_reserved(units, unit, version->name);
    if (!version->error && unit->kind == UNIT_CA && unit->good && !is_same)
        version->error = mem_format("%s or ca.pem has changed, and a new CA takes a restart",
                                    version->inputs.items[0].path);
    version_release(&unit->latest);
    unit->latest = version;
    if (!version->error && (!is_same || is_put_again))
        make_good(units, unit, version);
    return !version->error;
}

static bool is_outdated_by(const struct unit *unit, const struct unit *newer)
{
    return unit->file && unit->good && unit->latest->error &&
           (newer->file || newer->kind == UNIT_SETTINGS) && newer->good &&
           newer->good->generation > unit->good->generation &&
           inputs_disagree(&unit->good->inputs, &newer->good->inputs);
}

struct unit *units_drop_outdated(struct units *units, struct unit *accepted)
{
    FOR_EACH (other, *units) {
        struct unit *outdated = is_outdated_by(other, accepted)   ? other
                                : is_outdated_by(accepted, other) ? accepted
                                                                  : NULL;

        if (outdated) {
            if (outdated->installed)
                drop_installed(units, outdated);
            version_release(&outdated->good);
            return outdated;
        }
    }
    return NULL;
}

bool units_is_first_tenant(const struct units *units, const struct unit *unit)
{
    return unit->kind == UNIT_SETTINGS || (unit->kind == UNIT_TENANT && !unit->is_confined &&
                                           (unit == units->items || unit[-1].kind != UNIT_TENANT));
}

bool units_have_one_tenant(const struct units *units)
{
    size_t count = 0;

    FOR_EACH (unit, *units)
        count += unit->kind == UNIT_TENANT;
    return count == 1 && !units->has_folder;
}

const char *units_name_of(const struct units *units, const struct version *tenant)
{
    return units->are_chosen_by_name ? tenant->name : "";
}

struct version *units_find_installed(const struct units *units, uint64_t generation)
{
    FOR_EACH (unit, *units)
        if (unit->kind == UNIT_TENANT && unit->installed &&
            unit->installed->generation == generation)
            return unit->installed;
    return NULL;
}

void units_free(struct units *units)
{
    FOR_EACH (unit, *units)
        unit_clear(unit);
    version_release(&units->server_settings);
    free(units->items);
    strings_free(&units->dropped_names);
}
