/* The proxy port's connections, and HTTP on them. Each request is authenticated by itself, and is
 * then one of:
 *
 *     CONNECT host:port    the rest goes to the protocol detector, like a redirected connection
 *     GET http://host/     one exchange, after which the connection comes back here
 *     GET /path            a page of the gateway's own (client_config.h)
 */
#include "frontend/proxy_port.h"

#include "audit/record.h"
#include "base/print.h"
#include "frontend/acceptor.h"
#include "frontend/client_config.h"
#include "frontend/detect_protocol.h"
#include "frontend/h1_client.h"
#include "frontend/proxy_conn.h"
#include "http/error_response.h"
#include "http/h1_write.h"
#include "net/happy_eyeballs.h"
#include "net/peer_user.h"
#include "request/tenant_metrics.h"
#include "request/transaction.h"
#include "request/withhold.h"

static void proxy_port_release(struct proxy_port *proxy_port)
{
    if (--proxy_port->users)
        return;
    event_del(&proxy_port->expiry_check); /* only now, since tokens expire during a drain too */
    free(proxy_port);
}

static void on_closed(void *closed_arg)
{
    struct proxy_conn *proxy_conn = closed_arg;

    token_wait_cancel(&proxy_conn->wait);
    client_limits_remove_unauthenticated(&proxy_conn->worker->client_limits,
                                         &proxy_conn->unauthenticated);
    client_limits_release(&proxy_conn->worker->client_limits, proxy_conn->share, SHARE_CONNECTIONS);
    proxy_port_release(proxy_conn->proxy_port);
    free(proxy_conn->socks);
    free(proxy_conn);
}

static void answer(struct proxy_conn *proxy_conn, const struct http_head *request,
                   const struct http_head *response, struct slice body)
{
    bool answers_head = slice_equal(request->method, S("HEAD"));

    h1_write_response(stream_output(proxy_conn->stream), response,
                      (struct h1_delivery){.answers_head = answers_head, .closes = true});
    if (!answers_head)
        stream_write(proxy_conn->stream, body);
    stream_close(proxy_conn->stream);
}

/* A full disk would stop every client, so only so many refusals are recorded in a minute. */
static void record_refusal(struct proxy_conn *proxy_conn, const struct client_info *caller,
                           enum reason reason)
{
    struct proxy_port *proxy_port = proxy_conn->proxy_port;
    struct audit_batch *audit_batch = &proxy_conn->worker->audit_batch;
    struct address_text from = address_format(&proxy_conn->from);
    uint64_t minute = clock_us() / (60 * UINT64_C(1000000));
    struct endpoint dialled = caller->dialled;

    if (proxy_port->minute != minute)
        proxy_port->refusals = 0;
    proxy_port->minute = minute;
    if (proxy_port->refusals == PROXY_PORT_RECORDS_PER_MINUTE)
        return;
    proxy_port->refusals++;
    dialled.host = withhold_host(active_tenants_find(&proxy_conn->worker->tenants, caller->policy),
                                 &dialled.host);
    print_line(PRINT_DETAIL, "a connection from %s: %s", from.text, reason_info(reason)->name);
    audit_record_connect(
        audit_batch->log,
        &(struct audit_decision){
            .id = audit_log_next_id(audit_batch->log),
            .endpoint = dialled.host.len ? &dialled : NULL,
            .reason = reason,
            .caller = &(struct audit_caller){caller->policy,
                                             caller->client[0] ? caller->client : from.text,
                                             caller->pass.id, from.text,
                                             session_values_all(&caller->session)},
        });
    audit_batch_write_soon(audit_batch);
}

void proxy_conn_note_refusal(struct proxy_conn *proxy_conn, const struct client_info *caller,
                             enum reason reason)
{
    record_refusal(proxy_conn, caller, reason);
    tenant_metrics_add(proxy_conn->worker, caller, &(struct audit_result){.reason = reason}, 0);
    counters_add(proxy_conn->worker->counters, reason, S("at the proxy port"),
                 slice_of(reason_info(reason)->meaning));
}

static void refuse_request(struct proxy_conn *proxy_conn, const struct client_info *caller,
                           const struct http_head *request, const struct failure *failure)
{
    const struct reason_info *info = reason_info(failure->reason);
    AUTO_FREE char *explanation =
        mem_format("keymoat refused this request (%s): %s: %s.%s%s", info->name, info->meaning,
                   failure->detail, info->hint ? "\n" : "", info->hint ? info->hint : "");
    CLEANUP(error_response_free) struct error_response error_response;

    proxy_conn_note_refusal(proxy_conn, caller, failure->reason);
    error_response_compose(&error_response, request, failure->reason, slice_of(explanation));
    answer(proxy_conn, request, &error_response.head, buf_slice(&error_response.body));
}

static bool is_connect(const struct http_head *request)
{
    return slice_equal(request->method, S("CONNECT"));
}

bool proxy_port_find_target(const struct http_head *request, struct client_info *caller)
{
    enum scheme scheme = SCHEME_TCP;
    struct endpoint endpoint;

    if (!is_connect(request) && !request->scheme.len)
        return true;
    if (!is_connect(request) &&
        (!scheme_parse(request->scheme, &scheme) || scheme_is_tunnel(scheme)))
        return false;
    if (!endpoint_parse(scheme, request->authority, &endpoint))
        return false;
    caller->dialled = endpoint;
    caller->is_redirected = http_fields_find(&request->fields, S(PROXY_PORT_REDIRECTED));
    caller->is_bound = !endpoint.host.is_address || !caller->is_redirected;
    caller->target = endpoint.host;
    return true;
}

bool proxy_conn_take_share(struct proxy_conn *proxy_conn, const struct client_info *caller)
{
    struct client_limits *client_limits = &proxy_conn->worker->client_limits;

    client_limits_release(client_limits, proxy_conn->share, SHARE_CONNECTIONS);
    client_limits_remove_unauthenticated(client_limits, &proxy_conn->unauthenticated);
    if (client_limits_take(client_limits, caller, SHARE_CONNECTIONS, &proxy_conn->share))
        return true;
    client_limits_add_unauthenticated(client_limits, &proxy_conn->unauthenticated,
                                      &proxy_conn->from);
    return false;
}

static void serve_page(struct proxy_conn *proxy_conn, const struct client_info *caller,
                       const struct http_head *request)
{
    const struct tenant *tenant = context_find_tenant(proxy_conn->worker, caller)->tenant;
    struct http_field type = {.name = S("Content-Type")};
    const struct failure *doubt = worker_store_objection(&proxy_conn->worker->store);
    AUTO_BUF struct buf page = {0};

    if (doubt) {
        refuse_request(proxy_conn, caller, request, doubt);
        return;
    }
    if ((!slice_equal(request->method, S("GET")) && !slice_equal(request->method, S("HEAD"))) ||
        !client_config_write_page(&page, &type.value, request->target, tenant, &caller->session,
                                  buf_slice(&proxy_conn->proxy_port->setting->root))) {
        refuse_request(
            proxy_conn, caller, request,
            FAILURE(REASON_BAD_REQUEST, "this is a proxy, so send CONNECT or a whole URL"));
        return;
    }
    answer(proxy_conn, request,
           &(struct http_head){.status = 200,
                               .phrase = http_status_phrase(200),
                               .fields = {&type, 1},
                               .body = HTTP_BODY_SIZED,
                               .length = buf_len(&page)},
           buf_slice(&page));
}

static void on_return(void *owner)
{
    struct proxy_conn *proxy_conn = owner;

    proxy_conn->reader = (struct h1_reader){.is_proxy = true};
    stream_adopt(proxy_conn->stream, proxy_conn_read_http, proxy_conn);
    stream_set_idle(proxy_conn->stream);
}

const char *proxy_conn_identify(void *owner, struct slice credentials, struct client_info *caller)
{
    struct proxy_conn *proxy_conn = owner;
    struct worker_context *worker = proxy_conn->worker;

    caller->peer = address_format(&proxy_conn->from);

    const char *objection = token_wait_identify(&proxy_conn->wait, worker, credentials, caller);

    if (token_wait_is_on(&proxy_conn->wait))
        return socks_must_wait;
    if (proxy_conn->is_stranger)
        objection = "without --tokens, it serves only the user who runs it";
    if (!objection && !context_find_tenant(worker, caller))
        objection = context_refusal(worker, caller);
    return objection;
}

/* A token cannot be changed on a connection, and its expiry cuts what is under way. So a client
 * that will have a newer one is made to reconnect between requests, while most of this one's
 * remaining life is still there for the last request. */
static void plan_retirement(struct stream *stream, struct client_info *caller)
{
    time_t left = caller->pass.expiry - time(NULL) - 1;

    if (caller->pass.id[0] && left < INT32_MAX)
        stream->retire_us = caller->retire_us =
            clock_us() + (left > 0 ? (uint64_t)left * UINT64_C(1000000) / RETIRE_PARTS : 0);
}

/* False if the request is to be read again, once its JWT can be judged. */
static bool receive(struct proxy_conn *proxy_conn, struct h1_piece *piece)
{
    struct worker_context *worker = proxy_conn->worker;
    const struct http_head *request = &piece->head;
    struct client_info caller = {0};
    bool has_destination = proxy_port_find_target(request, &caller);
    const char *objection = proxy_conn_identify(proxy_conn, piece->proxy_credentials, &caller);

    if (token_wait_is_on(&proxy_conn->wait))
        return false;
    if (objection) {
        refuse_request(proxy_conn, &caller, request, FAILURE(REASON_UNAUTHORIZED, objection));
    } else if (!proxy_conn_take_share(proxy_conn, &caller)) {
        refuse_request(proxy_conn, &caller, request,
                       FAILURE(REASON_CLIENT_LIMIT, "too many connections"));
    } else if (!has_destination) {
        refuse_request(proxy_conn, &caller, request,
                       FAILURE(REASON_BAD_REQUEST, PROXY_PORT_BAD_TARGET));
    } else if (is_connect(request)) {
        if (http_fields_find(&request->fields, S(PROXY_PORT_RENEWS)))
            plan_retirement(proxy_conn->stream, &caller);
        stream_write(proxy_conn->stream, S(PROXY_PORT_CONNECTED));
        detect_protocol_start(worker, proxy_conn->stream, &caller);
    } else if (request->scheme.len) {
        h1_client_serve_one(
            worker, proxy_conn->stream, &caller,
            &(struct h1_single_request){&proxy_conn->reader, piece, on_return, proxy_conn});
    } else {
        serve_page(proxy_conn, &caller, request);
    }
    return true;
}

void proxy_conn_read_http(void *owner)
{
    struct proxy_conn *proxy_conn = owner;
    struct stream *stream = proxy_conn->stream;
    const struct buf unread = stream->in;
    struct h1_piece piece;

    if (token_wait_is_on(&proxy_conn->wait))
        return;

    enum h1_event event = h1_read(&proxy_conn->reader, &stream->in, stream->ended, &piece);

    if (event == H1_HEAD) {
        if (receive(proxy_conn, &piece))
            return;
        stream->in = unread;
        proxy_conn->reader = (struct h1_reader){.is_proxy = true};
    } else if (event == H1_FAULT) {
        refuse_request(proxy_conn, &(struct client_info){0}, &piece.head, &piece.fault);
    } else if (stream->ended || stream->timed_out) {
        stream_close(stream);
    }
}

static void evict_unauthenticated(struct client_limits *client_limits)
{
    struct unauthenticated *unauthenticated = client_limits_choose_unauthenticated(client_limits);

    client_limits_remove_unauthenticated(client_limits, unauthenticated);
    stream_abort(CONTAINER_OF(unauthenticated, struct proxy_conn, unauthenticated)->stream);
}

static void admit(struct acceptor *acceptor, struct stream *stream)
{
    struct proxy_port *proxy_port = CONTAINER_OF(acceptor, struct proxy_port, acceptor);
    struct worker_context *worker = acceptor->worker;
    struct proxy_conn *proxy_conn = NEW(struct proxy_conn);
    union socket_address peer = {0};

    *proxy_conn = (struct proxy_conn){proxy_port, worker, stream, .reader.is_proxy = true,
                                      .wait.stream = stream};
    if (getpeername(stream->fd, &peer.any, &(socklen_t){sizeof(peer)}) != 0 ||
        !address_from_socket(&peer.any, &proxy_conn->from, NULL))
        proxy_conn->from = (struct address){.family = AF_INET};
    proxy_conn->from = address_unmapped(&proxy_conn->from);
    proxy_conn->phase = address_in_ranges(&proxy_conn->from, &proxy_port->setting->balancers)
                            ? AT_PROXY_HEADER
                            : AT_FIRST_BYTE;
    proxy_conn->is_stranger =
        proxy_port->setting->diag >= 0 && !peer_user_is_own(proxy_port->setting->diag, stream->fd);
    proxy_port->users++;
    stream->closed = on_closed;
    stream->closed_arg = proxy_conn;
    if (worker->client_limits.unauthenticated_count >= proxy_port->unauthenticated_limit)
        evict_unauthenticated(&worker->client_limits);
    client_limits_add_unauthenticated(&worker->client_limits, &proxy_conn->unauthenticated,
                                      &proxy_conn->from);

    socket_keep_alive(stream->fd); /* a sandbox that has vanished must not keep its share */
    stream_adopt(stream, proxy_conn_open, proxy_conn);
    stream_set_deadline(stream, PROXY_PORT_REQUEST_MS);
}

static void check_expiries(UNUSED evutil_socket_t fd, UNUSED short what, void *argument)
{
    struct proxy_port *proxy_port = argument;

    transactions_recheck(proxy_port->acceptor.worker);
    timer_start(&proxy_port->expiry_check, PROXY_PORT_EXPIRY_CHECK_MS);
}

static size_t quarter_of(size_t room, size_t most)
{
    return room / 4 < most ? room / 4 + 1 : most;
}

static void *proxy_port_open(struct worker_context *worker, const void *argument)
{
    const struct proxy_port_options *setting = argument;
    struct proxy_port *proxy_port = NEW(struct proxy_port);

    acceptor_open(&proxy_port->acceptor, worker, setting->listener, admit);
    proxy_port->setting = setting;
    proxy_port->users = 1;
    proxy_port->unauthenticated_limit =
        quarter_of(proxy_port->acceptor.limit, PROXY_PORT_UNAUTHENTICATED_MAX);
    worker->client_limits.room = proxy_port->acceptor.limit;
    worker->client_limits.share_limit =
        setting->share_limit ? setting->share_limit
                             : quarter_of(proxy_port->acceptor.limit, PROXY_PORT_SHARE_MAX);
    evtimer_assign(&proxy_port->expiry_check, worker->loop.events, check_expiries, proxy_port);
    if (worker->client_auth.demands_tokens)
        timer_start(&proxy_port->expiry_check, PROXY_PORT_EXPIRY_CHECK_MS);
    return proxy_port;
}

static void proxy_port_close(void *opened)
{
    struct proxy_port *proxy_port = opened;

    acceptor_finish(&proxy_port->acceptor);
    proxy_port_release(proxy_port);
}

struct frontend proxy_port_frontend(const struct proxy_port_options *setting)
{
    return (struct frontend){.open = proxy_port_open,
                             .close = proxy_port_close,
                             .setting = setting,
                             .last_stage = STAGE_DRAINING};
}
