#include "supervisor/monitor.h"
#include "supervisor/gate_ports.h"

#include <errno.h>
#include <signal.h>
#include <sys/inotify.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/print.h"
#include "creds/binding.h"
#include "ipc/monitor_call.h"
#include "mint/fetch.h"
#include "mint/login.h"
#include "store/revocation_file.h"
#include "supervisor/admit_unit.h"
#include "supervisor/host_resolver.h"
#include "supervisor/state.h"

/* One that the disk thread answers. */
struct pending_call {
    struct disk_job job;
    struct monitor *monitor;
    struct buf message;
    struct slice body; /* what is left of it to read */
    int asker;
    struct version *version; /* of the tenant that it names; or NULL */
    uint64_t binding;
    struct fetch fetch;
    void (*in_child)(struct pending_call *call); /* NULL unless a child is to answer */
};

static bool find_binding(struct pending_call *call)
{
    struct fetch *fetch = &call->fetch;
    const struct supervisor *supervisor = call->monitor->supervisor;
    struct error error = {"the policy has changed"};

    *fetch = (struct fetch){.tenant = call->version ? version_tenant(call->version, &error) : NULL,
                            .log = supervisor->log,
                            .state_folder = supervisor->state_folder,
                            .logins = supervisor->logins,
                            .inotify = -1,
                            .asker = call->asker};
    if (fetch->tenant && call->binding < fetch->tenant->keyring->bindings.count)
        fetch->binding = &fetch->tenant->keyring->bindings.items[call->binding];
    else
        monitor_call_answer(call->asker, false, slice_of(error.text));
    return fetch->binding != NULL;
}

static void leave_to_child(struct pending_call *call, void (*in_child)(struct pending_call *call))
{
    call->in_child = in_child;
    call->job.is_exclusive = true;
}

static void fetch_lease(struct pending_call *call)
{
    fetch_answer(&call->fetch);
}

static void fetch_login(struct pending_call *call)
{
    login_answer(&call->fetch, call->body);
}

/* The values become part of a path or of a token's scope, so they are checked as a token's are. */
static bool take_session(struct fetch *fetch, struct slice rest)
{
    struct error ignored;

    for (struct slice key, value; session_values_next(&rest, &key, &value);)
        if (!session_values_add(&fetch->session, key, value, &ignored))
            return false;
    FOR_EACH (key, fetch->tenant->keyring->session_keys)
        if (!session_values_get(&fetch->session, slice_of(*key)).len)
            return false;
    return !session_rules_check_given(&fetch->tenant->policy->session, &fetch->session);
}

static int inotify_of(struct monitor *monitor)
{
    int fd = monitor->has_inotify ? monitor->inotify : inotify_init1(IN_NONBLOCK | IN_CLOEXEC);

    monitor->has_inotify = fd >= 0;
    return monitor->inotify = fd;
}

static void grant_lease(struct disk_job *job)
{
    struct pending_call *call = CONTAINER_OF(job, struct pending_call, job);

    if (!find_binding(call))
        return;
    slice_split(&call->body, '\n', &call->fetch.refused);
    if (source_is_per_session(call->fetch.binding->source))
        call->fetch.inotify = inotify_of(call->monitor);
    if (!call->fetch.binding->is_renewed)
        monitor_call_answer(call->asker, false, S("that secret is never renewed"));
    else if (call->fetch.binding->is_per_session && !take_session(&call->fetch, call->body))
        monitor_call_answer(call->asker, false, S("the policy does not take that session"));
    else if (binding_is_quick(call->fetch.binding))
        fetch_answer(&call->fetch);
    else
        leave_to_child(call, fetch_lease);
}

static void grant_login(struct disk_job *job)
{
    struct pending_call *call = CONTAINER_OF(job, struct pending_call, job);

    if (!find_binding(call))
        return;
    if (call->fetch.binding->credential->type == CREDENTIAL_LOGIN)
        leave_to_child(call, fetch_login);
    else
        monitor_call_answer(call->asker, false, S("that credential is not a login"));
}

static void resolve(struct pending_call *call)
{
    host_resolver_answer(call->asker, call->body);
}

static void grant_resolve(struct disk_job *job)
{
    struct pending_call *call = CONTAINER_OF(job, struct pending_call, job);

    if (call->monitor->supervisor->setup.is_for_sandbox)
        leave_to_child(call, resolve);
}

static void fetch_keys(struct pending_call *call)
{
    if (!monitor_call_exit_on_hang_up(call->asker))
        return;
    FOR_EACH (unit, call->monitor->supervisor->units)
        if (unit->kind == UNIT_ADMIT)
            admit_unit_fetch(unit->good, call->body, call->asker);
}

static void grant_keys(struct disk_job *job)
{
    leave_to_child(CONTAINER_OF(job, struct pending_call, job), fetch_keys);
}

/* The worker can make no Unix socket, or it could reach any on the machine. */
static void grant_gate(struct disk_job *job)
{
    struct pending_call *call = CONTAINER_OF(job, struct pending_call, job);
    const struct worker_setup *setup = &call->monitor->supervisor->setup;
    const struct listen_address *gate = &setup->gate;

    if (!gate->text)
        return;

    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    if (fd >= 0 && connect(fd, &gate->ip.any, gate->size) == 0 &&
        (setup->gate_supply < 0 || gate_ports_ask(fd, setup)))
        monitor_call_grant_descriptor(call->asker, S(""), fd);
    else
        monitor_call_answer(call->asker, false, (struct slice){&(char){(char)errno}, 1});
}

/* As with connections (auth/client_limits.h), one of several tenants can have only as many children
 * as are still free. Its issuer may never answer. */
static bool has_used_its_share(const struct monitor *monitor, uint64_t tenant)
{
    size_t own = 0;

    FOR_EACH (child, monitor->fetches)
        own += child->tenant == tenant;
    return own + monitor->fetches.count >= FETCHES_MAX &&
           !units_have_one_tenant(&monitor->supervisor->units);
}

static void grant_store(struct disk_job *job)
{
    struct pending_call *call = CONTAINER_OF(job, struct pending_call, job);
    const struct store_settings *store = &call->monitor->supervisor->setup.store;

    if (!store->socket.size)
        return;

    AUTO_CLOSE int fd = store_settings_connect(store);

    if (fd >= 0)
        monitor_call_grant_descriptor(call->asker, S(""), fd);
    else
        monitor_call_answer(call->asker, false, slice_of(strerror(errno)));
}

static void grant_revocations(struct disk_job *job)
{
    struct pending_call *call = CONTAINER_OF(job, struct pending_call, job);
    const struct supervisor *supervisor = call->monitor->supervisor;
    AUTO_BUF struct buf answer = {0};
    struct error error;

    if (!supervisor->units.are_chosen_by_name) /* it has no tokens */
        return;
    if (revocation_file_answer(supervisor->state_folder, call->body, &answer, &error))
        monitor_call_answer(call->asker, true, buf_slice(&answer));
    else
        monitor_call_answer(call->asker, false, slice_of(error.text));
}

static void start_child(struct pending_call *call)
{
    struct monitor *monitor = call->monitor;
    uint64_t tenant = slice_hash(slice_of(call->version ? call->version->name : NULL));

    if (monitor->fetches.count >= FETCHES_MAX) {
        monitor_call_answer(call->asker, false,
                            S("keymoat has " TEXT_OF(FETCHES_MAX) " keymoat-fetch processes "
                                                                  "already, which is the limit"));
        return;
    }
    if (has_used_its_share(monitor, tenant)) {
        monitor_call_answer(call->asker, false,
                            S("this policy is fetching its share of secrets already"));
        return;
    }

    pid_t child = supervisor_fork(monitor->supervisor, "keymoat-fetch", call->asker);

    if (child == 0) {
        call->in_child(call);
        _exit(EXIT_SUCCESS);
    }
    if (child > 0)
        VEC_PUSH(monitor->fetches, (struct fetch_child){child, tenant});
    else
        monitor_call_answer(call->asker, false, S("keymoat cannot start another process"));
}

static bool on_worked(struct disk_job *job, UNUSED struct error *error)
{
    struct pending_call *call = CONTAINER_OF(job, struct pending_call, job);
    struct monitor *monitor = call->monitor;

    if (call->in_child)
        start_child(call);
    monitor->pending--;
    monitor->calls->events = POLLIN;
    version_release(&call->version);
    fd_close(&call->asker);
    buf_wipe(&call->message);
    free(call);
    return true;
}

/* Until a worker acknowledges a new version, it may still ask under the one before. */
static void take_address(struct pending_call *call)
{
    const struct supervisor *supervisor = call->monitor->supervisor;
    struct version *replaced = supervisor->worker.replaced;
    struct slice index, first;
    uint64_t generation;

    slice_split(&call->body, '\n', &index);
    if (!slice_split(&index, '/', &first) || !slice_to_number(first, UINT64_MAX, &generation) ||
        !slice_to_number(index, SIZE_MAX, &call->binding))
        return;
    call->version = version_hold(replaced && replaced->hash && replaced->generation == generation
                                     ? replaced
                                     : units_find_installed(&supervisor->units, generation));
}

static void submit(struct monitor *monitor, void (*grant)(struct disk_job *job), struct slice body,
                   int asker)
{
    struct pending_call *call = NEW(struct pending_call);

    *call = (struct pending_call){{.work = grant, .done = on_worked}, monitor, .asker = asker};
    buf_add(&call->message, body);
    call->body = buf_slice(&call->message);
    take_address(call);
    if (++monitor->pending == MONITOR_PENDING_MAX)
        monitor->calls->events = 0;
    disk_thread_submit(&monitor->supervisor->disk, &call->job);
}

void monitor_receive(struct monitor *monitor, struct watcher *calls)
{
    static const struct {
        enum monitor_call_kind kind;
        void (*grant)(struct disk_job *job); /* NULL for a question, which a person answers */
    } permitted[] = {
        {MONITOR_CALL_LEASE, grant_lease}, {MONITOR_CALL_LOGIN, grant_login},
        {MONITOR_CALL_GATE, grant_gate},   {MONITOR_CALL_APPROVAL, NULL},
        {MONITOR_CALL_OFFER, NULL},        {MONITOR_CALL_RESOLVE, grant_resolve},
        {MONITOR_CALL_STORE, grant_store}, {MONITOR_CALL_REVOCATIONS, grant_revocations},
        {MONITOR_CALL_KEYS, grant_keys},
    };
    CLEANUP(buf_wipe) struct buf message = {0};
    int asker = monitor_call_take(calls->fd, &message);
    struct slice body = buf_slice(&message), kind = slice_take(&body, 1);

    monitor->calls = calls;
    if (asker < 0 && errno == EMFILE)
        print_line(PRINT_ERROR, "the supervisor cannot answer its worker: %m; raise 'ulimit -n'");
    for (size_t i = 0; asker >= 0 && i < COUNT_OF(permitted); i++) {
        if (kind.ptr[0] != (char)permitted[i].kind)
            continue;
        if (permitted[i].grant)
            submit(monitor, permitted[i].grant, body, asker);
        else
            questions_add(&monitor->supervisor->questions, body,
                          permitted[i].kind == MONITOR_CALL_APPROVAL, asker);
        return;
    }
    fd_close(&asker);
}

void monitor_reap(struct monitor *monitor)
{
    size_t kept = 0;

    FOR_EACH (child, monitor->fetches) {
        int status = 0;

        if (waitpid(child->pid, &status, WNOHANG) == 0) {
            monitor->fetches.items[kept++] = *child;
            continue;
        }
        if (status != 0)
            print_line(PRINT_ERROR,
                       "the process that was fetching a secret died (%s), and the request fails",
                       WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "it exited");
    }
    monitor->fetches.count = kept;
}

void monitor_finish(struct monitor *monitor)
{
    FOR_EACH (child, monitor->fetches) {
        kill(child->pid, SIGCONT);
        waitpid(child->pid, NULL, 0);
    }
    free(STEAL(monitor->fetches.items));
    monitor->fetches.count = 0;
}
