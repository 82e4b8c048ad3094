#include "frontend/detect_protocol.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

#include "conn/h2_session.h"
#include "frontend/h1_client.h"
#include "frontend/h2_client.h"
#include "frontend/postgres_client.h"
#include "http/h1_read.h"
#include "net/client_hello.h"
#include "net/tcp_state.h"
#include "policy/decide.h"
#include "request/tunnel.h"

struct detector {
    struct worker_context *worker;
    struct stream *stream;
    struct client_info caller;
    bool may_be_silent;
};

static void drop(struct detector *detector)
{
    stream_close(detector->stream);
    free(detector);
}

static void refuse(struct detector *detector, enum reason reason, const char *detail)
{
    tunnel_begin(detector->worker, detector->stream, &detector->caller, FAILURE(reason, detail));
    free(detector);
}

/* A client that has asked for a listed server by TLS does not take that for a proxy. */
static bool is_at_listed_server(const struct detector *detector)
{
    const struct active_tenant *active = context_find_tenant(detector->worker, &detector->caller);
    const struct endpoint *dialled = &detector->caller.dialled;

    return active && dialled->scheme == SCHEME_HTTPS &&
           policy_decide_tunnel(active->tenant->policy, dialled).listing.count;
}

static void serve_http(struct detector *detector)
{
    detector->caller.is_redirected &= !is_at_listed_server(detector);
    (h2_is_spoken_on(detector->stream) ? h2_client_start : h1_client_start)(
        detector->worker, detector->stream, &detector->caller);
    free(detector);
}

/* NULL if the handshake failed for some reason other than our certificate. */
static const char *refusal_of_certificate(const struct stream *stream)
{
    switch (ERR_GET_REASON(stream->tls_error)) {
    case SSL_R_TLSV1_ALERT_UNKNOWN_CA:
    case SSL_R_SSLV3_ALERT_BAD_CERTIFICATE:
    case SSL_R_SSLV3_ALERT_CERTIFICATE_UNKNOWN:
    case SSL_R_SSLV3_ALERT_UNSUPPORTED_CERTIFICATE:
    case SSL_R_SSLV3_ALERT_CERTIFICATE_EXPIRED:
    case SSL_R_TLSV1_ALERT_DECRYPT_ERROR:
        return ERR_reason_error_string(stream->tls_error);
    case 0: /* No alert: Node just hangs up. So does any client that exits, but without reading. */
        return tcp_closed_after_all(stream) ? "or so it seems, for it hung up on reading it" : NULL;
    default:
        return NULL;
    }
}

static void on_handshake(void *owner)
{
    struct detector *detector = owner;
    const struct stream *stream = detector->stream;

    if (SSL_is_init_finished(stream->tls))
        serve_http(detector);
    else if (stream->ended && refusal_of_certificate(stream))
        refuse(detector, REASON_CLIENT_TLS, refusal_of_certificate(stream));
    else if (stream->ended || stream->timed_out)
        drop(detector);
}

/* Even a host that is not allowed gets a handshake, so that its request can be told why not. */
static void accept_tls(struct detector *detector)
{
    detector->caller.dialled.scheme = SCHEME_TLS;
    if (tunnel_is_allowed(detector->worker, &detector->caller)) {
        tunnel_begin(detector->worker, detector->stream, &detector->caller, NULL);
        free(detector);
        return;
    }

    SSL *tls = tls_server_session(detector->worker->tls_server, &detector->caller.dialled.host);

    if (!tls) {
        drop(detector);
        return;
    }
    if (detector->stream->tls) /* That is the TLS of the proxy port. */
        detector->stream = stream_new_over(detector->stream);
    detector->caller.dialled.scheme = SCHEME_HTTPS;
    stream_adopt(detector->stream, on_handshake, detector);
    stream_set_deadline(detector->stream, CLIENT_IDLE_MS);
    stream_start_tls(detector->stream, tls);
}

/* False if it needs more bytes. */
static bool sniff_tls(struct detector *detector)
{
    struct hostname name;

    switch (client_hello_read(buf_slice(&detector->stream->in), &name)) {
    case HELLO_INCOMPLETE:
        return false;
    case HELLO_MALFORMED:
        refuse(detector, REASON_BAD_REQUEST,
               "its TLS hello does not parse, or exceeds " CLIENT_HELLO_TEXT);
        break;
    case HELLO_BAD_NAME:
        refuse(detector, REASON_BAD_REQUEST, "its TLS server name is not a valid host name");
        break;
    case HELLO_NAMED:
        detector->caller.dialled.host = name;
        accept_tls(detector);
        break;
    case HELLO_NAMELESS:
        accept_tls(detector);
        break;
    }
    return true;
}

static bool sniff_http(struct detector *detector)
{
    enum h1_event event = h1_sniff_request(buf_slice(&detector->stream->in));

    if (event == H1_HEAD) {
        detector->caller.dialled.scheme = SCHEME_HTTP;
        serve_http(detector);
    } else if (event == H1_FAULT) {
        refuse(detector, REASON_HOST_NOT_ALLOWED, "it speaks neither TLS nor HTTP");
    }
    return event != H1_MORE;
}

static void on_first_bytes(void *owner)
{
    struct detector *detector = owner;
    const struct stream *stream = detector->stream;
    struct slice start = buf_slice(&stream->in);

    if (client_hello_starts(start) ? sniff_tls(detector) : sniff_http(detector))
        return;
    if (!stream->ended && !stream->timed_out)
        return;
    if (start.len == 0 && detector->may_be_silent)
        drop(detector);
    else
        refuse(detector, REASON_HOST_NOT_ALLOWED, "it speaks neither TLS nor HTTP");
}

void detect_protocol_start(struct worker_context *worker, struct stream *stream,
                           const struct client_info *caller)
{
    const struct active_tenant *active = context_find_tenant(worker, caller);
    uint16_t port = caller->dialled.port;

    if (!active || tunnel_is_allowed(worker, caller)) {
        tunnel_begin(worker, stream, caller, NULL);
        return;
    }

    struct client_info to_postgres = *caller;

    to_postgres.dialled.scheme = SCHEME_POSTGRES;
    if (tunnel_is_allowed(worker, &to_postgres)) {
        postgres_client_start(worker, stream, &to_postgres);
        return;
    }

    struct detector *detector = NEW(struct detector);

    *detector = (struct detector){.worker = worker, .stream = stream, .caller = *caller};

    /* HTTP clients connect ahead of need. On any other port, a silent client is waiting for a
     * server to greet it, and should fail now rather than hang. */
    detector->may_be_silent = port == scheme_default_port(SCHEME_HTTPS) ||
                              port == scheme_default_port(SCHEME_HTTP) ||
                              policy_lists_port(active->tenant->policy, port);
    stream_adopt(stream, on_first_bytes, detector);
    stream_set_deadline(stream, detector->may_be_silent ? stream_idle_ms(stream)
                                : caller->pass.id[0]    ? CLIENT_UNLISTED_AFAR_MS
                                                        : CLIENT_UNLISTED_PORT_MS);
}
