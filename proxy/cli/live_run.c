#include "cli/live_run.h"

#include "base/path.h"
#include "cli/common_options.h"
#include "project/project.h"

const struct option_spec live_run_option_specs[] = {
    {"run", 0, OPTION_VALUE, ARGUMENT(run_id), "ID",
     "this run, by its id or the start of that (default: the only live run in this project)"},
    {0},
};

static void add_if_live(struct live_runs *runs, const char *state_folder, const char *id)
{
    CLEANUP(message_clear) struct message message = {.type = CONTROL_DESCRIBE};
    struct error ignored;
    enum control_outcome outcome = control_call(state_folder, id, &message, NULL, &ignored);

    if (outcome != CONTROL_DONE && outcome != CONTROL_SILENT)
        return;

    struct live_run run = {mem_strdup(id), .is_silent = outcome == CONTROL_SILENT};
    struct unpacker in = {.rest = buf_slice(&message.body), .has_failed = run.is_silent};

    run.pid = unpack_number(&in);
    run.started_s = unpack_number(&in);
    run.store = unpack_string(&in, false);
    run.folder = unpack_string(&in, false);
    run.program = unpack_string(&in, false);
    VEC_PUSH(*runs, run);
}

static int by_age(const void *a, const void *b)
{
    const struct live_run *one = a, *other = b;

    if (one->started_s != other->started_s)
        return one->started_s < other->started_s ? -1 : 1;
    return (one->pid > other->pid) - (one->pid < other->pid);
}

void live_runs_list(struct live_runs *runs, const char *state_folder)
{
    CLEANUP(strings_free) struct strings ids = {0};

    control_list_runs(state_folder, &ids);
    FOR_EACH (id, ids)
        add_if_live(runs, state_folder, *id);
    VEC_SORT(*runs, by_age);
}

void live_runs_free(struct live_runs *runs)
{
    FOR_EACH (run, *runs) {
        free(run->id);
        free(run->store);
        free(run->folder);
        free(run->program);
    }
    free(runs->items);
}

static const struct live_run *choose_by_id(const struct live_runs *runs, const char *id,
                                           struct error *error)
{
    const struct live_run *chosen = NULL;

    FOR_EACH (run, *runs) {
        if (!slice_starts(slice_of(run->id), slice_of(id)))
            continue;
        if (chosen) {
            error_set(error, "the ids of several runs start with %s; give more of it", id);
            return NULL;
        }
        chosen = run;
    }
    if (!chosen)
        error_set(error, "there is no live run %s; 'keymoat ps' lists them", id);
    return chosen;
}

static void explain_absence(const struct live_runs *runs, struct error *error)
{
    if (getenv("KEYMOAT_DENIALS"))
        error_set(error, "a run cannot be changed from inside; the person who runs keymoat can "
                         "give this command outside");
    else if (runs->count)
        error_set(error, "no live run in this project answers; 'keymoat ps' lists the others, and "
                         "--run ID names one");
    else
        error_set(error, "there is no live run; one with no terminal is sealed unless it is "
                         "started with --live");
}

static const struct live_run *choose_by_project(const struct live_runs *runs,
                                                const struct project *project, bool *is_absent,
                                                struct error *error)
{
    AUTO_FREE char *store = path_real(project->store);
    AUTO_BUF struct buf listed = {0};
    const struct live_run *chosen = NULL;
    size_t count = 0;

    FOR_EACH (run, *runs) {
        if (store && strcmp(run->store, store) == 0) {
            buf_format(&listed, "%s%s (%s)", count++ ? ", " : "", run->id, run->program);
            chosen = run;
        }
    }
    if (is_absent)
        *is_absent = count == 0;
    if (count == 0)
        explain_absence(runs, error);
    else if (count > 1)
        error_set(error, "this project has several live runs; name one with --run: %s",
                  buf_string(&listed));
    return count == 1 ? chosen : NULL;
}

const struct live_run *live_runs_choose(const struct live_runs *runs, const char *state_folder,
                                        const char *id, bool *is_absent, struct error *error)
{
    CLEANUP(project_free) struct project project = {0};

    if (id)
        return choose_by_id(runs, id, error);
    return project_find(&project, state_folder, error)
               ? choose_by_project(runs, &project, is_absent, error)
               : NULL;
}

bool live_run_call(const struct arguments *arguments, struct message *message, int *connection,
                   struct error *error)
{
    CLEANUP(live_runs_free) struct live_runs runs = {0};
    AUTO_FREE char *state = state_folder(arguments, error);

    if (!state)
        return false;
    live_runs_list(&runs, state);

    const struct live_run *run = live_runs_choose(&runs, state, arguments->run_id, NULL, error);

    return run && control_call(state, run->id, message, connection, error) == CONTROL_DONE;
}
