#include "run/exec_publish.h"

#include "audit/record.h"
#include "run/ports.h"

struct pending_request {
    struct disk_job job;
    const struct exec_publish *exec_publish;
    int client;
    struct forwarded_port port; /* for publish */
    char *program;              /* for exec; otherwise NULL */
    int channel;
    bool is_recorded;
    struct error failure;
};

static void record(struct disk_job *job)
{
    struct pending_request *pending = CONTAINER_OF(job, struct pending_request, job);
    struct audit_log *log = pending->exec_publish->supervisor->log;

    if (pending->program)
        audit_record_exec(log, pending->program);
    else
        audit_record_publish(log, pending->port.outer, pending->port.inner);
    pending->is_recorded = audit_log_flush(log, &pending->failure);
}

/* A port cannot be taken back from the worker, so one that is not on record ends the run. */
static bool carry_out(struct disk_job *job, struct error *error)
{
    struct pending_request *pending = CONTAINER_OF(job, struct pending_request, job);
    bool is_done = pending->is_recorded, goes_on = is_done || pending->program;

    if (!goes_on)
        *error = pending->failure;
    else if (!pending->program)
        worker_process_update(&pending->exec_publish->supervisor->worker);
    else if (is_done)
        is_done = sandbox_exec(pending->exec_publish->sandbox, pending->channel, &pending->failure);
    control_reply_late(pending->client, is_done ? NULL : pending->failure.text);
    fd_close(&pending->client);
    fd_close(&pending->channel);
    free(pending->program);
    free(pending);
    return goes_on;
}

static void submit(const struct exec_publish *exec_publish, struct control_request *request,
                   struct pending_request details)
{
    struct pending_request *pending = NEW(struct pending_request);

    *pending = details;
    pending->job = (struct disk_job){.work = record, .done = carry_out};
    pending->exec_publish = exec_publish;
    pending->client = request->socket;
    request->socket = -1;
    disk_thread_submit(&exec_publish->supervisor->disk, &pending->job);
}

static bool publish(void *owner, struct control_request *request, struct error *error)
{
    const struct exec_publish *exec_publish = owner;
    AUTO_FREE char *text = unpack_string(&request->in, false);
    size_t count = exec_publish->supervisor->setup.ports.count;
    struct forwarded_port port = {0};

    if (!control_request_is_whole(request, error) ||
        !ports_publish(exec_publish->supervisor, text, &port, error))
        return false;
    if (exec_publish->supervisor->setup.ports.count > count)
        submit(exec_publish, request, (struct pending_request){.port = port, .channel = -1});
    return true;
}

static bool exec(void *owner, struct control_request *request, struct error *error)
{
    AUTO_FREE char *program = unpack_string(&request->in, false);

    unpack_expect(&request->in, request->fds.count == 1);
    if (!control_request_is_whole(request, error))
        return false;
    submit(owner, request,
           (struct pending_request){.program = STEAL(program), .channel = request->fds.items[0]});
    request->fds.items[0] = -1;
    return true;
}

void exec_publish_open(struct exec_publish *exec_publish, struct supervisor *supervisor,
                       struct sandbox *sandbox)
{
    struct control_server *server = &supervisor->control;

    *exec_publish = (struct exec_publish){supervisor, sandbox};
    control_server_add(server, (struct control_handler){CONTROL_PUBLISH, publish, exec_publish});
    control_server_add(server, (struct control_handler){CONTROL_EXEC, exec, exec_publish});
}
