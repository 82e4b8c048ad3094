#include "supervisor/enclose.h"

#include "ca/trust.h"
#include "supervisor/cell.h"
#include "supervisor/environment.h"

static bool furnish(struct station *station, const struct files *files,
                    const struct run_options *run, struct error *error)
{
    CLEANUP(trust_free) struct trust trust = {0};
    struct sandbox_plan plan = {.command = run->command, .publishes = run->ports->open.count > 0};

    if (!station_make_authority(station, error) ||
        !trust_build(station->authority, SANDBOX_FOLDER, &trust, error))
        return false;
    FOR_EACH (file, trust.files)
        VEC_PUSH(plan.files, (struct sandbox_file){file->path, file->content});
    FOR_EACH (variable, trust.variables)
        strings_add(&plan.variables, *variable);
    strings_add(&plan.variables, "KEYMOAT_DENIALS=" SANDBOX_DENIALS);
    files_add_to_plan(files, &plan);

    bool is_complete = environment_complete(&plan.variables, station, error);

    if (is_complete)
        sandbox_furnish(run->sandbox, &plan);
    free(plan.files.items);
    strings_free(&plan.variables);
    return is_complete;
}

bool enclose(struct station *station, const struct files *files, const struct run_options *run,
             struct listeners *listeners, struct error *error)
{
    sandbox_lay_out(run->sandbox,
                    &(struct sandbox_frame){files->layout.view, run->quota, run->best_effort});
    if (!furnish(station, files, run, error))
        return false;
    cell_prepare(station); /* while init is busy */
    return sandbox_await(run->sandbox, listeners, error);
}
