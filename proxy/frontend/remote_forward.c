#include "frontend/remote_forward.h"

#include "base/print.h"
#include "conn/relay.h"
#include "request/tunnel.h"

struct remote_forward {
    struct worker_context *worker;
    struct remote_dialer line;
    LIST_HEAD(, forwarded_conn) conns;
};

/* A connection, until a gateway has taken it. */
struct forwarded_conn {
    struct worker_context *worker;
    struct stream *client;
    struct client_info caller;
    struct remote_call call;
    LIST_ENTRY(forwarded_conn) link;
};

static struct forwarded_conn *of_call(struct remote_call *call)
{
    return CONTAINER_OF(call, struct forwarded_conn, call);
}

static void forwarded_conn_free(struct forwarded_conn *forwarded_conn)
{
    remote_call_cancel(&forwarded_conn->call);
    LIST_REMOVE(forwarded_conn, link);
    free(forwarded_conn);
}

static void abandon(struct forwarded_conn *forwarded_conn)
{
    stream_abort(forwarded_conn->client);
    forwarded_conn_free(forwarded_conn);
}

static void refuse(struct forwarded_conn *forwarded_conn, const struct failure *failure)
{
    tunnel_begin(forwarded_conn->worker, forwarded_conn->client, &forwarded_conn->caller, failure);
    forwarded_conn_free(forwarded_conn);
}

static void on_answered(struct remote_call *call, struct stream *stream,
                        const struct http_head *head)
{
    struct forwarded_conn *forwarded_conn = of_call(call);

    if (head->status == 200) {
        leg_pair(relay_new(forwarded_conn->client), relay_new(stream));
        forwarded_conn_free(forwarded_conn);
        return;
    }
    refuse(forwarded_conn, remote_refusal(head->status));
    stream_close(stream);
}

static void on_failed(struct remote_call *call, const struct failure *last)
{
    print_line(PRINT_DETAIL, "the gateway %s: %s", remote_call_url(call)->host.text, last->detail);
    refuse(of_call(call), FAILURE(REASON_UPSTREAM_CONNECT, "no gateway answered"));
}

static void on_client(void *owner)
{
    struct forwarded_conn *forwarded_conn = owner;

    if (forwarded_conn->client->error)
        abandon(forwarded_conn);
}

void remote_forward_start(struct worker_context *worker, struct stream *stream,
                          const struct client_info *caller)
{
    struct remote_forward *remote_forward = worker->remote_forward;
    struct forwarded_conn *forwarded_conn = NEW(struct forwarded_conn);

    *forwarded_conn = (struct forwarded_conn){
        .worker = worker,
        .client = stream,
        .caller = *caller,
        .call = {&remote_forward->line, caller->dialled, on_answered, on_failed, true},
    };
    LIST_INSERT_HEAD(&remote_forward->conns, forwarded_conn, link);
    stream_adopt(stream, on_client, forwarded_conn);
    remote_call_start(&forwarded_conn->call);
}

/* Such a worker is never reloaded, so its one tenant lasts. */
static void *remote_forward_open(struct worker_context *worker, const void *remote)
{
    struct remote_forward *remote_forward = NEW(struct remote_forward);

    remote_forward->worker = worker;
    remote_dialer_open(&remote_forward->line, remote,
                       active_tenants_find(&worker->tenants, "")->tenant, &worker->loop);
    worker->remote_forward = remote_forward;
    return remote_forward;
}

static void remote_forward_close(void *opened)
{
    struct remote_forward *remote_forward = opened;

    for (struct forwarded_conn *each = LIST_FIRST(&remote_forward->conns), *next; each;
         each = next) {
        next = LIST_NEXT(each, link);
        abandon(each);
    }
    remote_forward->worker->remote_forward = NULL;
    remote_dialer_close(&remote_forward->line);
    free(remote_forward);
}

struct frontend remote_forward_frontend(const struct remote *remote)
{
    return (struct frontend){remote_forward_open, remote_forward_close, remote,
                             .last_stage = STAGE_REPLACED};
}
