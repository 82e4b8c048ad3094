#include "worker/worker.h"

#include <malloc.h>
#include <openssl/ssl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "auth/gateway_cert.h"
#include "base/print.h"
#include "config/widen.h"
#include "frontend/acceptor.h"
#include "frontend/admin.h"
#include "frontend/dns_server.h"
#include "frontend/gate_client.h"
#include "frontend/localhost.h"
#include "frontend/port_forward.h"
#include "frontend/remote_forward.h"
#include "frontend/token_wait.h"
#include "frontend/transparent.h"
#include "ipc/order.h"
#include "request/offer.h"
#include "request/tenant_metrics.h"
#include "worker/drain.h"
#include "worker/lockdown.h"
#include "worker/setup.h"

struct open_frontend {
    struct frontend frontend;
    void *opened; /* NULL once it is closed */
};

struct worker {
    struct worker_context context;
    struct worker_setup setup;
    struct policy *listed_hosts;
    struct key_fetcher key_fetcher;
    VEC(struct open_frontend) frontends;
    struct message order; /* the one that is arriving */
    struct event orders, idle_check;
    struct drain drain;
    uint64_t served, served_at_trim; /* requests, as of the last idle check and the last trim */
    struct error failure;            /* empty unless an order has failed */
    int status;                      /* to exit with, if there is no failure */
};

static void open_frontend(struct worker *worker, struct frontend frontend)
{
    VEC_PUSH(worker->frontends,
             (struct open_frontend){frontend, frontend.open(&worker->context, frontend.setting)});
}

static void close_frontends(struct worker *worker, enum stage stage)
{
    FOR_EACH (each, worker->frontends)
        if (each->opened && (worker->context.loop.stopping || each->frontend.last_stage < stage))
            each->frontend.close(STEAL(each->opened));
}

/* The admin port comes last: once it answers, all the rest is in place. */
static void open_frontends(struct worker *worker)
{
    const struct worker_setup *setup = &worker->setup;

    if (setup->remote.urls.count)
        open_frontend(worker, remote_forward_frontend(&setup->remote));
    if (setup->search.count)
        dns_server_expect_search(&worker->context, &setup->search);
    FOR_EACH (listeners, setup->transparent)
        open_frontend(worker, transparent_frontend(listeners));
    if (setup->gate.text)
        open_frontend(worker, gate_client_frontend(&setup->gate));
    if (setup->proxy_port.listener >= 0)
        open_frontend(worker, proxy_port_frontend(&setup->proxy_port));
    if (setup->admin >= 0)
        open_frontend(worker, admin_frontend(&setup->admin));
}

static void acknowledge(struct worker *worker, enum order_type type)
{
    send(event_get_fd(&worker->orders), &(char){(char)type}, 1, MSG_DONTWAIT | MSG_NOSIGNAL);
}

/* Until the revocations are known, connections wait in their listeners' backlogs, and a server that
 * this one replaces goes on serving. It is not replaced by one that would refuse its clients. */
static void on_store_started(struct worker_store *store)
{
    struct worker *worker = CONTAINER_OF(store, struct worker, context.store);

    if (worker->setup.replaces_server && store->problem.text[0]) {
        worker->status = WORKER_WITHOUT_STORE;
        store->loop->stopping = true;
        return;
    }
    if (store->needs_revocations)
        budget_table_set_source(&store->table,
                                store->redis ? REVOCATIONS_IN_STORE : REVOCATIONS_IN_FOLDER);
    open_frontends(worker);
    acknowledge(worker, ORDER_START);
}

static void on_revoked(struct worker_store *store)
{
    transactions_recheck(CONTAINER_OF(store, struct worker_context, store));
}

static bool open_store(struct worker_context *context, const struct worker_setup *setup,
                       struct error *error)
{
    context->store = (struct worker_store){
        .loop = &context->loop,
        .table = setup->budgets,
        .settings = &setup->store,
        .monitor_fd = context->tenants.monitor_fd,
        .needs_revocations = context->client_auth.demands_tokens,
        .awaits_restoring = setup->replaces_server,
        .started = on_store_started,
        .revoked = on_revoked,
    };
    return worker_store_open(&context->store, error);
}

static bool start(struct worker *worker, struct error *error)
{
    struct worker_context *context = &worker->context;
    const struct worker_setup *setup = &worker->setup;

    if (!worker_setup_unpack(&worker->order, &worker->setup) ||
        (setup->remote.urls.count &&
         !(worker->listed_hosts = remote_list_hosts(&setup->remote, error))))
        return false;
    print_use_crlf(setup->uses_crlf);
    audit_log_attach(context->audit_batch.log, setup->audit_path, setup->audit_is_file);
    audit_log_set_stamp(context->audit_batch.log, buf_slice(&setup->audit_stamp));
    context->ask_timeout_ms = setup->ask_timeout_ms;
    context->listed_hosts = worker->listed_hosts;
    context->tls_server = tls_server_new(buf_slice(&setup->authority));
    context->inside_sockets = setup->inside_sockets;
    if (setup->is_for_sandbox)
        active_tenants_serve_sandbox(&context->tenants);
    context->has_metrics = setup->admin >= 0 && setup->proxy_port.listener >= 0;
    tenant_metrics_prune(context);
    dns_server_open(context, &setup->dns_pool);
    admit_start(&context->client_auth.admit, &worker->key_fetcher);
    return open_store(context, setup, error);
}

static bool add_port(struct worker *worker)
{
    struct forwarded_port port;

    if (!worker_setup_unpack_port(&worker->order, &port))
        return false;
    open_frontend(worker, (port.leads_out ? localhost_frontend : port_forward_frontend)(&port));
    return true;
}

/* The worker writes the record, so that it stands just before the first request that it affects. */
static void note_reload(struct worker_context *context, const struct audit_reload *reload,
                        const char *what)
{
    audit_record_reload(context->audit_batch.log, reload);
    audit_batch_write_soon(&context->audit_batch);
    transactions_recheck(context);
    context->counters->reloads++;
    print_line(PRINT_NOTICE, "reloaded%s", what);
}

static bool put_tenant(struct worker_context *context, struct unpacker *in, struct error *error)
{
    bool is_reload = unpack_number(in);
    AUTO_FREE char *name = unpack_string(in, false);
    AUTO_FREE char *what = mem_format("%s%s", *name ? " the policy " : "", name);
    uint64_t generation = unpack_number(in);
    struct tenant *tenant = tenant_unpack(in->rest, NULL, error);

    if (!tenant)
        return false;
    tenant->generation = generation;
    active_tenants_put(&context->tenants, name, tenant);
    context->client_limits.has_several_tenants = context->tenants.current.count > 1;
    if (is_reload) {
        dns_server_pin(context);
        note_reload(context,
                    &(struct audit_reload){.policy = *name ? name : NULL,
                                           .policy_hash = tenant->policy->hash},
                    what);
    }
    return true;
}

/* The tenant stays the same one, so no stream, pooled connection or fetched secret is lost. */
static bool add_rule(struct worker_context *context, struct unpacker *in, struct error *error)
{
    bool is_new = unpack_number(in), is_once = unpack_number(in);
    AUTO_FREE char *rule = unpack_string(in, false);
    struct active_tenant *active = active_tenants_find(&context->tenants, "");
    struct policy *policy = active->tenant->policy;
    struct host *pass = is_once ? policy_make_pass(policy, rule, error) : NULL;

    if (is_once ? !pass : !policy_widen(policy, rule, error))
        return false;
    if (pass)
        VEC_PUSH(active->passes, pass);
    if (is_new) {
        audit_record_allow(context->audit_batch.log, rule, is_once);
        audit_batch_write(&context->audit_batch);
        dns_server_pin(context);
        offers_withdraw(context, policy);
        transactions_judge_unlisted(context);
    }
    return true;
}

static void drop_tenant(struct worker_context *context, struct unpacker *in)
{
    AUTO_FREE char *name = unpack_string(in, false);

    active_tenants_drop(&context->tenants, name);
    tenant_metrics_prune(context);
    context->client_limits.has_several_tenants = context->tenants.current.count > 1;
    transactions_recheck(context);
}

static bool put_tokens(struct worker_context *context, struct unpacker *in)
{
    bool is_reload = unpack_number(in);

    if (!client_auth_unpack(&context->client_auth, in->rest))
        return false;
    context->client_auth.revocations = &context->store.revocations;
    if (is_reload)
        note_reload(context, &(struct audit_reload){.part = AUDIT_PART_TOKENS},
                    " the token key and the revoked list");
    return true;
}

static void on_keys_fetched(struct key_fetcher *fetcher, const struct key_set *set, bool is_news)
{
    struct worker_context *context = &CONTAINER_OF(fetcher, struct worker, key_fetcher)->context;

    if (is_news) {
        AUTO_FREE char *problem =
            set->problem ? mem_format("the keys at %s: %s", set->source.url, set->problem) : NULL;

        admit_update(&context->client_auth.admit);
        audit_record_reload(context->audit_batch.log,
                            &(struct audit_reload){.part = AUDIT_PART_ADMIT, .error = problem});
        audit_batch_write(&context->audit_batch);
        transactions_recheck(context);
        context->counters->failed_reloads += problem != NULL;
        if (problem)
            print_line(PRINT_ERROR, "%s", problem);
        else
            print_line(PRINT_NOTICE, "fetched the keys at %s", set->source.url);
    }
    token_wait_keys_changed(context);
}

/* No fetch begins before the start, as there is no log yet in which to record it. */
static bool put_admit(struct worker *worker, struct unpacker *in)
{
    struct worker_context *context = &worker->context;
    bool is_reload = unpack_number(in);

    if (!admit_unpack(&context->client_auth.admit, in->rest))
        return false;
    if (is_reload) {
        admit_start(&context->client_auth.admit, &worker->key_fetcher);
        note_reload(context, &(struct audit_reload){.part = AUDIT_PART_ADMIT}, " 'admit'");
        token_wait_keys_changed(context);
    }
    return true;
}

static bool put_certificate(struct worker_context *context, struct unpacker *in)
{
    bool is_reload = unpack_number(in);
    SSL_CTX *tls = gateway_cert_unpack(in->rest);

    if (!tls)
        return false;
    SSL_CTX_free(context->gateway_tls);
    context->gateway_tls = tls;
    if (is_reload)
        note_reload(context, &(struct audit_reload){.part = AUDIT_PART_CERTIFICATE},
                    " the gateway's certificate");
    return true;
}

static void drain(struct worker *worker, struct unpacker *in)
{
    enum stage stage = (enum stage)unpack_number(in);

    if (!worker->context.draining)
        drain_start(&worker->drain, (unsigned)unpack_number(in),
                    worker->setup.proxy_port.listener >= 0);
    close_frontends(worker, stage);
}

static bool carry_out(struct worker *worker, struct error *error)
{
    struct unpacker in = {.rest = buf_slice(&worker->order.body)};

    switch ((enum order_type)worker->order.type) {
    case ORDER_PUT:
        return put_tenant(&worker->context, &in, error);
    case ORDER_TOKENS:
        return put_tokens(&worker->context, &in);
    case ORDER_ADMIT:
        return put_admit(worker, &in);
    case ORDER_CERTIFICATE:
        return put_certificate(&worker->context, &in);
    case ORDER_ALLOW:
        return add_rule(&worker->context, &in, error);
    case ORDER_DROP:
        drop_tenant(&worker->context, &in);
        return true;
    case ORDER_START:
        return start(worker, error);
    case ORDER_PORT:
        return add_port(worker);
    case ORDER_DRAIN:
        drain(worker, &in);
        return true;
    }
    return false;
}

/* One order in a turn of the loop, so that traffic goes on between the tenants of a large reload.
 */
static void on_order(evutil_socket_t orders, UNUSED short what, void *argument)
{
    struct worker *worker = argument;
    enum message_progress progress = message_receive(orders, &worker->order);
    struct error error = {"it is damaged"};

    if (progress == MESSAGE_WAITS)
        return;
    if (progress == MESSAGE_BROKEN) {
        worker->context.loop.stopping = true;
    } else if (carry_out(worker, &error)) {
        if (worker->order.type != ORDER_START)
            acknowledge(worker, (enum order_type)worker->order.type);
    } else {
        error_set(&worker->failure, "the worker cannot carry out an order: %s", error.text);
        worker->context.loop.stopping = true;
    }
    message_clear(&worker->order);
}

/* The allocator would keep the memory of the worst burst for good. */
static void check_idle(UNUSED evutil_socket_t fd, UNUSED short what, void *argument)
{
    struct worker *worker = argument;
    const struct counters *counters = worker->context.counters;
    uint64_t served = counters->allowed + counters->denied + counters->failed;

    if (served == worker->served && served != worker->served_at_trim) {
        malloc_trim(0);
        worker->served_at_trim = served;
    }
    worker->served = served;
    print_retry();
    timer_start(&worker->idle_check, WORKER_IDLE_MS);
}

/* Left alone, it would keep freed bodies of up to 32 MiB. */
static void tune_allocator(void)
{
    mallopt(M_MMAP_THRESHOLD, BUF_MAPPED_MIN);
    mallopt(M_TRIM_THRESHOLD, 2 * BUF_MAPPED_MIN);
}

static void serve(struct worker *worker, int orders)
{
    struct loop *loop = &worker->context.loop;

    evtimer_assign(&worker->idle_check, loop->events, check_idle, worker);
    timer_start(&worker->idle_check, WORKER_IDLE_MS);
    drain_open(&worker->drain, &worker->context);
    event_assign(&worker->orders, loop->events, orders, EV_READ | EV_PERSIST, on_order, worker);
    standby_open(&worker->context.audit_batch.standby, loop);
    if (event_add(&worker->orders, NULL) != 0 || !loop_run(loop))
        error_errno(&worker->failure, "the event loop failed");
    standby_close(&worker->context.audit_batch.standby);
    event_del(&worker->orders);
    drain_close(&worker->drain);
    event_del(&worker->idle_check);
}

static void worker_close(struct worker *worker)
{
    struct worker_context *context = &worker->context;

    context->loop.stopping = true;
    close_frontends(worker, STAGE_REPLACED);
    stream_fail_all(&context->loop);
    loop_run_tasks(&context->loop);
    jobs_finish(&context->fairness);
    offers_withdraw(context, NULL);
    strings_free(&context->declined);
    pacer_close(&context->fairness.pacer);
    active_tenants_close(&context->tenants);
    audit_batch_close(&context->audit_batch);
    if (context->tls_server)
        tls_server_free(context->tls_server);
    dns_server_close(context);
    worker_store_close(&context->store);
    client_auth_clear(&context->client_auth);
    loop_close(&context->loop);
    SSL_CTX_free(context->gateway_tls);
    policy_free(worker->listed_hosts);
    worker_setup_free(&worker->setup);
    message_clear(&worker->order);
    free(worker->frontends.items);
}

void worker_main(const struct worker_shared *shared, struct worker_sockets sockets)
{
    struct worker worker = {
        .context = {.counters = shared->counters,
                    .denials_file = -1,
                    .client_limit = acceptor_raise_limit()},
        .setup = WORKER_SETUP_EMPTY,
    };
    struct worker_context *context = &worker.context;

    prctl(PR_SET_NAME, "keymoat-worker");
    print_never_wait();
    tune_allocator();
    if (!lockdown_finish(&worker.failure)) {
        print_line(PRINT_ERROR, "%s", worker.failure.text);
        _exit(WORKER_UNCONFINED);
    }
    if (loop_open(&context->loop, &worker.failure)) {
        context->fairness.loop = &context->loop;
        audit_batch_open(&context->audit_batch, &context->loop, shared->log);
        active_tenants_open(&context->tenants, &context->audit_batch, sockets.monitor);
        worker.key_fetcher = (struct key_fetcher){&context->loop, sockets.monitor, on_keys_fetched};
        serve(&worker, sockets.orders);
        worker_close(&worker);
    }
    if (worker.failure.text[0])
        print_line(PRINT_ERROR, "%s", worker.failure.text);
    print_wait_again(WORKER_PRINT_MS);
    exit(worker.failure.text[0] ? EXIT_FAILURE : worker.status);
}
