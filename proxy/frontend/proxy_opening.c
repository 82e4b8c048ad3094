/* How a connection to the proxy port opens: perhaps with a balancer's PROXY header, perhaps with
 * TLS, and then with SOCKS5 or HTTP. */
#include <openssl/ssl.h>

#include "base/print.h"
#include "frontend/detect_protocol.h"
#include "frontend/proxy_conn.h"
#include "http/proxy_protocol.h"
#include "http/socks5.h"

/* The client cannot be told why, so the operator is. */
static const char *objection_to_socks(struct proxy_conn *proxy_conn)
{
    struct proxy_port *proxy_port = proxy_conn->proxy_port;

    if (!proxy_conn->worker->gateway_tls || proxy_conn->stream->tls ||
        proxy_port->setting->takes_plain_socks)
        return NULL;
    if (!proxy_port->has_named_plain_socks)
        print_line(PRINT_NOTICE,
                   "SOCKS5 from %s was refused before it sent a token, which anyone on the way "
                   "could read; to take it outside TLS, add --plain-socks",
                   address_format(&proxy_conn->from).text);
    proxy_port->has_named_plain_socks = true;
    return "it speaks SOCKS5 outside TLS";
}

static void turn_away(struct proxy_conn *proxy_conn, const struct client_info *caller,
                      enum reason reason)
{
    proxy_conn_note_refusal(proxy_conn, caller, reason);
    stream_close(proxy_conn->stream);
}

static void connect_socks(struct proxy_conn *proxy_conn)
{
    AUTO_FREE struct socks_client *socks = STEAL(proxy_conn->socks);
    bool has_share = proxy_conn_take_share(proxy_conn, &socks->caller);

    socks_client_answer(proxy_conn->stream, has_share);
    if (has_share)
        detect_protocol_start(proxy_conn->worker, proxy_conn->stream, &socks->caller);
    else
        turn_away(proxy_conn, &socks->caller, REASON_CLIENT_LIMIT);
}

static void pump_socks(struct proxy_conn *proxy_conn)
{
    struct socks_client *socks = proxy_conn->socks;

    if (token_wait_is_on(&proxy_conn->wait))
        return;
    switch (socks_client_advance(socks, proxy_conn->stream, proxy_conn_identify, proxy_conn)) {
    case SOCKS_NEEDS_INPUT:
    case SOCKS_WAITS:
        break;
    case SOCKS_REFUSED:
        print_line(PRINT_DETAIL, "a SOCKS5 client was refused: %s", socks->failure.detail);
        turn_away(proxy_conn, &socks->caller, socks->failure.reason);
        break;
    case SOCKS_HAS_TARGET:
        connect_socks(proxy_conn);
        break;
    }
}

/* False if the connection has been closed. A balancer's health check may send nothing. */
static bool take_proxy_header(struct proxy_conn *proxy_conn)
{
    struct client_limits *client_limits = &proxy_conn->worker->client_limits;
    struct buf *in = &proxy_conn->stream->in;
    struct slice rest = buf_slice(in);
    enum proxy_protocol_reading reading = proxy_protocol_read(&rest, &proxy_conn->from);

    if (reading == PROXY_PROTOCOL_MALFORMED) {
        print_line(PRINT_DETAIL, "a balancer of --proxy-protocol sent no valid PROXY header");
        turn_away(proxy_conn, &(struct client_info){0}, REASON_BAD_REQUEST);
        return false;
    }
    if (reading == PROXY_PROTOCOL_WHOLE) {
        buf_consume(in, buf_len(in) - rest.len);
        proxy_conn->from = address_unmapped(&proxy_conn->from);
        client_limits_remove_unauthenticated(client_limits, &proxy_conn->unauthenticated);
        client_limits_add_unauthenticated(client_limits, &proxy_conn->unauthenticated,
                                          &proxy_conn->from);
        proxy_conn->phase = AT_FIRST_BYTE;
    }
    return true;
}

/* Under TLS, this comes round again for the first byte inside. */
static void take_first_byte(struct proxy_conn *proxy_conn)
{
    struct stream *stream = proxy_conn->stream;

    if (socks5_starts(buf_slice(&stream->in))) {
        proxy_conn->socks = NEW(struct socks_client);
        proxy_conn->socks->objection = objection_to_socks(proxy_conn);
        proxy_conn->phase = IN_SOCKS;
    } else if (proxy_conn->worker->gateway_tls && !stream->tls) {
        SSL *tls = mem_must(SSL_new(proxy_conn->worker->gateway_tls));

        SSL_set_accept_state(tls);
        stream_start_tls(stream, tls);
    } else {
        proxy_conn->phase = IN_HTTP;
    }
}

void proxy_conn_open(void *owner)
{
    struct proxy_conn *proxy_conn = owner;
    struct stream *stream = proxy_conn->stream;

    if (proxy_conn->phase == AT_PROXY_HEADER && !take_proxy_header(proxy_conn))
        return;
    if (proxy_conn->phase == AT_FIRST_BYTE && buf_len(&stream->in))
        take_first_byte(proxy_conn);
    if (proxy_conn->phase == IN_HTTP)
        proxy_conn_read_http(proxy_conn);
    else if (proxy_conn->phase == IN_SOCKS)
        pump_socks(proxy_conn);
    else if (stream->timed_out ||
             (stream->ended && !(proxy_conn->phase == AT_FIRST_BYTE && buf_len(&stream->in))))
        stream_close(stream);
}
