#include "frontend/local_proxy.h"

#include "base/escape.h"
#include "base/print.h"
#include "conn/relay.h"
#include "frontend/proxy_port.h"
#include "http/error_response.h"
#include "http/h1_write.h"
#include "net/socket_table.h"

struct local_conn {
    struct local_proxy *proxy;
    struct stream *client;
    struct h1_reader reader;
    struct remote_call call;
    LIST_ENTRY(local_conn) link;
};

static struct local_conn *of_call(struct remote_call *call)
{
    return CONTAINER_OF(call, struct local_conn, call);
}

static void local_conn_free(struct local_conn *conn)
{
    if (conn->call.line)
        remote_call_cancel(&conn->call);
    LIST_REMOVE(conn, link);
    free(conn);
}

static void abandon(struct local_conn *conn)
{
    stream_abort(conn->client);
    local_conn_free(conn);
}

/* A client that tries again and again must not fill the log of a sidecar. */
static enum print_level level_of_refusal(struct local_proxy *proxy)
{
    if (clock_us() < proxy->quiet_until_us)
        return PRINT_DETAIL;
    proxy->quiet_until_us = clock_us() + FORWARDER_NOTICE_MS * UINT64_C(1000);
    return PRINT_NOTICE;
}

/* Of a CONNECT that failed, clients show at most the status line. So the cause goes there too. */
static void refuse(struct local_conn *conn, const struct failure *failure)
{
    AUTO_FREE char *explanation = mem_format("keymoat connect: %s", failure->detail);
    CLEANUP(error_response_free) struct error_response response;

    print_line(level_of_refusal(conn->proxy), "a connection was refused: %s", failure->detail);
    counters_add(conn->proxy->acceptor.worker->counters, failure->reason, S("a connection"), S(""));
    error_response_compose(&response, &(struct http_head){0}, failure->reason,
                           slice_of(explanation));
    response.head.phrase = slice_of(explanation);
    h1_write_response(stream_output(conn->client), &response.head,
                      (struct h1_delivery){.closes = true});
    stream_write(conn->client, buf_slice(&response.body));
    stream_close(conn->client);
    local_conn_free(conn);
}

static void on_answered(struct remote_call *call, struct stream *stream,
                        const struct http_head *head)
{
    struct local_conn *conn = of_call(call);

    if (head->status != 200) {
        refuse(conn, remote_refusal(head->status));
        stream_close(stream);
        return;
    }
    if (!call->is_redirected)
        stream_write(conn->client, S(PROXY_PORT_CONNECTED));
    conn->proxy->acceptor.worker->counters->allowed++;
    leg_pair(relay_new(conn->client), relay_new(stream));
    local_conn_free(conn);
}

static void on_failed(struct remote_call *call, const struct failure *last)
{
    AUTO_BUF struct buf detail = {0};

    buf_add(&detail, S("no gateway answered: "));
    escape_printable(&detail, slice_of(last->detail));
    refuse(of_call(call), FAILURE(REASON_UPSTREAM_CONNECT, buf_string(&detail)));
}

static void on_waiting_client(void *owner)
{
    struct local_conn *conn = owner;

    if (conn->client->error)
        abandon(conn);
}

static void call_gateway(struct local_conn *conn, struct endpoint target, bool is_redirected)
{
    conn->call = (struct remote_call){conn->proxy->line, target, on_answered, on_failed,
                                      .is_redirected = is_redirected};
    stream_adopt(conn->client, on_waiting_client, conn);
    remote_call_start(&conn->call);
}

/* A gateway acts as the proxy that a redirected client was looking for. So requests for whole URLs
 * go there unread, in a tunnel to an address that is nobody's. */
static void pass_requests(struct local_conn *conn)
{
    const struct hostname nobody = hostname_of_address(&(struct address){.family = AF_INET});

    call_gateway(conn, (struct endpoint){SCHEME_TCP, nobody, scheme_default_port(SCHEME_HTTP)},
                 true);
}

static void on_request(void *owner)
{
    struct local_conn *conn = owner;
    struct stream *client = conn->client;
    struct slice start = buf_slice(&client->in);
    struct endpoint target;
    struct h1_piece piece;

    if (!slice_starts(start, S("CONNECT ")) && !slice_starts(S("CONNECT "), start)) {
        pass_requests(conn);
        return;
    }

    enum h1_event event = h1_read(&conn->reader, &client->in, client->ended, &piece);

    if (event == H1_FAULT)
        refuse(conn, &piece.fault);
    else if (event == H1_HEAD && endpoint_parse(SCHEME_TCP, piece.head.authority, &target))
        call_gateway(conn, target, false);
    else if (event == H1_HEAD)
        refuse(conn, FAILURE(REASON_BAD_REQUEST, PROXY_PORT_BAD_TARGET));
    else if (client->ended || client->timed_out)
        abandon(conn);
}

static void admit(struct acceptor *acceptor, struct stream *stream)
{
    struct local_proxy *proxy = CONTAINER_OF(acceptor, struct local_proxy, acceptor);
    struct local_conn *conn = NEW(struct local_conn);

    *conn = (struct local_conn){proxy, stream, .reader.is_proxy = true};
    LIST_INSERT_HEAD(&proxy->conns, conn, link);
    stream_adopt(stream, on_request, conn);
    stream_set_deadline(stream, CLIENT_IDLE_MS);
    if (!proxy->serves_any_user && !socket_table_peer_is_own(stream->fd))
        refuse(conn, FAILURE(REASON_UNAUTHORIZED,
                             "without --any-user, it serves only the user who runs it"));
}

void local_proxy_open(struct local_proxy *proxy, struct worker_context *worker, int listener)
{
    acceptor_open(&proxy->acceptor, worker, listener, admit);
}

void local_proxy_close(struct local_proxy *proxy)
{
    acceptor_close(&proxy->acceptor);
    for (struct local_conn *each = LIST_FIRST(&proxy->conns), *next; each; each = next) {
        next = LIST_NEXT(each, link);
        abandon(each);
    }
}
