#include "run/sandbox_setup.h"

#include <sys/utsname.h>

#include "base/thread.h"
#include "ca/trust.h"
#include "policy/decide.h"
#include "run/ports.h"
#include "supervisor/workload_env.h"

/* The CA, and the files by which clients trust it. It is made while the view is worked out. */
struct trust_job {
    struct thread thread;
    struct supervisor *supervisor;
    struct trust trust;
    struct error error;
    bool is_made;
};

static void *make_trust(void *argument)
{
    struct trust_job *job = argument;

    job->is_made =
        supervisor_make_authority(job->supervisor, &job->error) &&
        trust_build(job->supervisor->authority, SANDBOX_FOLDER, &job->trust, &job->error);
    return NULL;
}

static void trust_job_free(struct trust_job *job)
{
    thread_await(&job->thread);
    trust_free(&job->trust);
}

static bool lists_machine(const struct policy *policy)
{
    struct utsname system;
    struct hostname name;

    return uname(&system) == 0 && hostname_parse(slice_of(system.nodename), &name) &&
           policy_lists_host(policy, &name);
}

static bool send_plan(struct supervisor *supervisor, struct file_plan *files,
                      const struct trust *trust, const struct run_options *run, struct error *error)
{
    struct sandbox_plan plan = {.command = run->command,
                                .lists_machine = lists_machine(supervisor->policy),
                                .forwards_ports = ports_need_sockets(supervisor, run->ports)};

    FOR_EACH (file, trust->files)
        VEC_PUSH(plan.files, (struct sandbox_file){file->path, file->content});
    FOR_EACH (variable, trust->variables)
        strings_add(&plan.variables, *variable);

    /* Gemini CLI starts its MCP servers without NODE_EXTRA_CA_CERTS. */
    if (strings_contain(&supervisor->config->sandbox.agents.names, "gemini-cli"))
        strings_add(&plan.variables,
                    "NODE_OPTIONS=--require=" SANDBOX_FOLDER "/" TRUST_NODE_PRELOAD);
    strings_add(&plan.variables, "KEYMOAT_DENIALS=" SANDBOX_DENIALS);
    home_setup_add_roots(&files->home_setup, trust->nss_database);
    file_plan_apply(files, &plan);
    plan.is_unobserved = supervisor->config->sandbox.fs.is_unobserved;

    bool is_sent = environment_complete(&plan.variables, supervisor, &files->builder, error) &&
                   sandbox_send_plan(run->sandbox, &plan, error);

    free(plan.files.items);
    strings_free(&plan.variables);
    return is_sent;
}

bool sandbox_setup(struct supervisor *supervisor, const struct supervisor_options *options,
                   struct file_plan *files, const struct run_options *run,
                   struct listeners *listeners, struct error *error)
{
    CLEANUP(trust_job_free) struct trust_job job = {.supervisor = supervisor};

    thread_start(&job.thread, make_trust, &job);
    if (!file_plan_open(files, supervisor, options,
                        &(struct file_plan_request){run->command, run->wants_undo}, error))
        return false;
    sandbox_lay_out(run->sandbox,
                    &(struct sandbox_frame){files->builder.view, run->limits, run->best_effort});
    if (!snapshot_save(&files->protection.snapshot, error))
        return false;
    thread_await(&job.thread);
    if (!job.is_made)
        return error_set(error, "%s", job.error.text);
    if (!send_plan(supervisor, files, &job.trust, run, error))
        return false;

    /* The worker confines itself while init builds the sandbox, when a second core is idle. */
    return worker_process_spawn(&supervisor->worker, error) &&
           sandbox_await(run->sandbox, listeners, error);
}
