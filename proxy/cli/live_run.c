#include "cli/live_run.h"

#include "base/path.h"
#include "cli/common_options.h"
#include "project/store.h"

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

void live_runs_list(struct live_runs *runs, const char *state_folder, const char *start)
{
    CLEANUP(strings_free) struct strings ids = {0};

    control_list_runs(state_folder, &ids);
    FOR_EACH (id, ids)
        if (slice_starts(slice_of(*id), slice_of(start)))
            add_if_live(runs, state_folder, *id);
    VEC_SORT(*runs, by_age);
}

void live_runs_free(struct live_runs *runs)
{
    FOR_EACH (run, *runs) {
        free(run->id);
        free(run->folder);
        free(run->program);
    }
    free(runs->items);
}

static bool find_by_id(struct live_runs *runs, const char *state_folder, const char *id,
                       struct error *error)
{
    live_runs_list(runs, state_folder, id);
    if (runs->count > 1)
        return error_set(error, "the ids of several runs start with %s; give more of it", id);
    return runs->count || error_set(error, "there is no live run %s; 'keymoat ps' lists them", id);
}

static bool explain_absence(const char *state_folder, struct error *error)
{
    CLEANUP(strings_free) struct strings others = {0};

    if (getenv("KEYMOAT_DENIALS"))
        return error_set(error, "a run cannot be changed from inside; the person who runs keymoat "
                                "can give this command outside");
    control_list_runs(state_folder, &others);
    return error_set(error,
                     "this project has no live run; one with no terminal is sealed unless it is "
                     "started with --live%s",
                     others.count ? ". 'keymoat ps' lists the others, and --run ID names one" : "");
}

/* Outside a repository each folder is a project. But one that has never been used as such is meant
 * as a part of the run's. */
static bool is_meant(const struct record *run, const struct project *project)
{
    AUTO_FREE char *store = path_real(project->store);

    return store ? strcmp(run->store, path_name(store)) == 0
                 : !project->git_folder && path_is_within(project->cwd, run->top) &&
                       !project_holds_home(run->top);
}

/* The records say which runs to call, so another project's suspended run keeps nobody waiting. */
static bool find_by_project(struct live_runs *runs, const char *state_folder, bool *is_absent,
                            struct error *error)
{
    CLEANUP(project_free) struct project project = {0};
    AUTO_BUF struct buf listed = {0};

    if (!project_find(&project, state_folder, error))
        return false;

    AUTO_RUNNINGS struct runnings runnings = runnings_list(state_folder, &project);

    FOR_EACH (running, runnings)
        if (running->is_live && is_meant(&running->record, &project))
            add_if_live(runs, state_folder, running->record.id);
    if (is_absent)
        *is_absent = !runs->count;
    if (runs->count <= 1)
        return runs->count || explain_absence(state_folder, error);
    FOR_EACH (run, *runs)
        buf_format(&listed, "%s%s (%s)", buf_len(&listed) ? ", " : "", run->id,
                   run->is_silent ? "suspended" : run->program);
    return error_set(error, "this project has several live runs; name one with --run: %s",
                     buf_string(&listed));
}

const struct live_run *live_runs_choose(struct live_runs *runs, const char *state_folder,
                                        const char *id, bool *is_absent, struct error *error)
{
    bool is_found = id ? find_by_id(runs, state_folder, id, error)
                       : find_by_project(runs, state_folder, is_absent, error);
    const struct live_run *run = is_found ? runs->items : NULL;

    if (!run || !run->is_silent)
        return run;
    control_explain_silence(run->id, error);
    return NULL;
}

bool live_run_call(const struct arguments *arguments, struct message *message, int *connection,
                   struct error *error)
{
    CLEANUP(live_runs_free) struct live_runs runs = {0};
    AUTO_FREE char *state = state_folder(arguments, error);

    if (!state)
        return false;

    const struct live_run *run = live_runs_choose(&runs, state, arguments->run_id, NULL, error);

    return run && control_call(state, run->id, message, connection, error) == CONTROL_DONE;
}
