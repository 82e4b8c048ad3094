#include "net/dial.h"

#include <errno.h>
#include <openssl/ssl.h>

#include "net/happy_eyeballs.h"
#include "net/parent_connect.h"
#include "net/public_address.h"

struct dial {
    struct dialer *dialer;
    struct destination destination;
    dial_callback *done;
    void *owner;

    struct endpoint target; /* The destination, or where `connect_to` points it. */
    bool is_redirected;
    const struct parent *parent; /* NULL if no parent proxy applies. */

    const char *awaited; /* The detail to report if the deadline passes now. */
    struct event deadline;
    struct lookup lookup;
    struct happy_eyeballs connector;
    struct parent_connect *parent_connect;
    struct connection connection;
};

void dial_cancel(struct dial *dial)
{
    event_del(&dial->deadline);
    resolver_cancel(&dial->lookup);
    happy_eyeballs_cancel(&dial->connector);
    parent_connect_free(dial->parent_connect);
    if (dial->connection.stream)
        stream_close(dial->connection.stream);
    free(dial);
}

static void fail(struct dial *dial, enum reason reason, const char *detail,
                 const struct address *address)
{
    dial->done(dial->owner, dial, NULL,
               &(struct failure){.reason = reason, .detail = detail, .address = address});
    dial_cancel(dial);
}

static void succeed(struct dial *dial, struct verified_peer *peer)
{
    if (!peer) {
        fail(dial, REASON_UPSTREAM_TLS, "its certificate is not for this host",
             &dial->connection.address);
        return;
    }
    dial->connection.peer = peer;
    dial->done(dial->owner, dial, &dial->connection, NULL);
    dial->connection.stream = NULL;
    dial_cancel(dial);
}

static void on_handshake(void *owner)
{
    struct dial *dial = owner;
    const struct stream *stream = dial->connection.stream;

    if (SSL_is_init_finished(stream->tls))
        succeed(dial, verified_peer_from_tls(stream->tls, &dial->destination.endpoint));
    else if (stream->ended)
        fail(dial, REASON_UPSTREAM_TLS, tls_client_problem(stream->tls, stream->tls_error),
             &dial->connection.address);
}

static void start_tls(struct dial *dial)
{
    const struct destination *to = &dial->destination;

    dial->awaited = "the TLS handshake did not finish";
    if (dial->connection.stream->tls) /* That is the TLS of an https:// parent proxy. */
        dial->connection.stream = stream_new_over(dial->connection.stream);
    stream_adopt(dial->connection.stream, on_handshake, dial);
    stream_start_tls(
        dial->connection.stream,
        tls_client_session(dial->dialer->tls, to->route, &to->endpoint.host, to->protocols));
}

/* Anything that follows the 'S' goes to the handshake, and so never passes for encrypted. */
static void on_ssl_answer(void *owner)
{
    struct dial *dial = owner;
    struct stream *stream = dial->connection.stream;

    if (slice_starts(buf_slice(&stream->in), S("S"))) {
        buf_consume(&stream->in, 1);
        start_tls(dial);
    } else if (buf_len(&stream->in) || stream->ended) {
        fail(dial, REASON_UPSTREAM_TLS,
             "it does not offer PostgreSQL over TLS; set 'ssl = on' there",
             &dial->connection.address);
    }
}

static void start_handshake(struct dial *dial)
{
    static const struct slice ssl_request = S_INIT("\0\0\0\x08\x04\xd2\x16\x2f");
    const struct endpoint *endpoint = &dial->destination.endpoint;

    if (endpoint->scheme == SCHEME_POSTGRES) {
        dial->awaited = "it did not answer PostgreSQL's request for TLS";
        stream_adopt(dial->connection.stream, on_ssl_answer, dial);
        stream_write(dial->connection.stream, ssl_request);
    } else if (endpoint->scheme == SCHEME_HTTPS) {
        start_tls(dial);
    } else {
        succeed(dial, verified_peer_from_plaintext(endpoint));
    }
}

static void on_connected(struct happy_eyeballs *connector, int fd, const struct address *address,
                         int error)
{
    struct dial *dial = CONTAINER_OF(connector, struct dial, connector);

    if (fd < 0) {
        fail(dial, REASON_UPSTREAM_CONNECT, strerror(error), address);
        return;
    }
    dial->connection.stream = stream_new(dial->dialer->loop, fd);
    dial->connection.address = *address;
    dial->connection.passed_over = (size_t)(address - connector->candidates.addresses);
    start_handshake(dial);
}

static void connect_directly(struct dial *dial, const struct answer *addresses)
{
    dial->awaited = "no address accepted the connection";
    dial->connector.candidates = *addresses;
    dial->connector.port = dial->target.port;
    dial->connector.on_done = on_connected;
    happy_eyeballs_start(&dial->connector, dial->dialer->loop);
}

static void on_parent_connect(void *owner, const struct connection *connection,
                              const struct failure *failure)
{
    struct dial *dial = owner;

    if (failure) {
        fail(dial, failure->reason, failure->detail, NULL);
        return;
    }
    dial->connection = *connection;
    parent_connect_free(dial->parent_connect);
    dial->parent_connect = NULL;
    start_handshake(dial);
}

static void connect_through_parent(struct dial *dial, const struct answer *checked)
{
    struct parent_connect_order order = {dial->parent, dial->target, *checked, dial->is_redirected};

    dial->parent_connect = parent_connect_start(dial->dialer, &order, on_parent_connect, dial);
}

static const char unknown[] = "perhaps an address of this machine";

/* NULL if the address is public; otherwise what it is. */
static const char *classify(struct dial *dial, const struct address *address)
{
    const char *kind = public_address_classify(address);

    if (!kind && own_addresses_contain(&dial->dialer->own, address))
        return dial->dialer->own.failure ? unknown : "an address of this machine";
    return kind;
}

/* NULL if the address may be dialled; otherwise what it is. */
static const char *refusal_of(struct dial *dial, const struct address *address)
{
    if (address_in_ranges(address, &dial->destination.route->allow_addresses))
        return NULL;
    return classify(dial, address);
}

static bool bypasses_parent(const struct dial *dial, const struct address *address)
{
    struct hostname host = hostname_of_address(address);

    return !dial->parent ||
           host_patterns_match(&dial->dialer->parents->bypass, &host, dial->target.port);
}

static void fail_to_resolve(struct dial *dial, enum reason reason, const char *problem)
{
    AUTO_FREE char *detail =
        mem_format("%s%s", problem,
                   dial->parent ? "; if only the parent proxy can look up outside names, set "
                                  "'proxy_resolves: true' under 'upstream'"
                                : "");

    fail(dial, reason, detail, NULL);
}

static void on_resolved(struct lookup *lookup, const struct answer *answer)
{
    struct dial *dial = CONTAINER_OF(lookup, struct dial, lookup);
    struct answer direct = {0}, proxied = {0};
    const char *refusal = NULL;

    for (size_t i = 0; i < answer->count; i++) {
        const struct address *address =
            &answer->addresses[(i + dial->destination.rotation) % answer->count];
        struct answer *passed = bypasses_parent(dial, address) ? &direct : &proxied;

        refusal = refusal_of(dial, address);
        if (!refusal)
            passed->addresses[passed->count++] = *address;
    }
    if (direct.count)
        connect_directly(dial, &direct);
    else if (proxied.count)
        connect_through_parent(dial, &proxied);
    else if (refusal == unknown)
        fail(dial, REASON_UPSTREAM_CONNECT, strerror(dial->dialer->own.failure), NULL);
    else if (answer->count)
        fail(dial, REASON_PRIVATE_ADDRESS, refusal, &answer->addresses[answer->count - 1]);
    else
        fail_to_resolve(dial, REASON_UPSTREAM_DNS, answer->problem);
}

static void on_deadline(UNUSED evutil_socket_t fd, UNUSED short what, void *argument)
{
    struct dial *dial = argument;

    if (dial->parent_connect)
        parent_connect_expire(dial->parent_connect);
    else if (dial->lookup.entry)
        fail_to_resolve(dial, REASON_UPSTREAM_TIMEOUT, "the name was not resolved");
    else
        fail(dial, REASON_UPSTREAM_TIMEOUT, dial->awaited, NULL);
}

static const struct answer loopback = {{{AF_INET, {127, 0, 0, 1}}, {AF_INET6, {[15] = 1}}},
                                       .count = 2};

/* True if `connect_to` gives localhost or a private address, which is put in `pinned`. No DNS
 * answer can change it, so it needs no check. It is dialled directly, because to the parent proxy
 * it would mean some other machine. */
static bool find_pinned(struct dial *dial, struct answer *pinned)
{
    struct slice host = hostname_slice(&dial->target.host);

    if (slice_equal(host, S("localhost"))) {
        *pinned = loopback;
        return true;
    }
    *pinned = (struct answer){.count = 1};

    const char *kind =
        address_parse(host, &pinned->addresses[0]) ? classify(dial, &pinned->addresses[0]) : NULL;

    return kind && kind != unknown;
}

static void choose_route(struct dial *dial)
{
    const struct parents *parents = dial->dialer->parents;
    struct answer pinned;

    dial->target = dial->destination.endpoint;
    dial->is_redirected = route_redirect(dial->destination.route, &dial->target);
    dial->parent = parents_choose(parents, &dial->target);
    if (dial->is_redirected && find_pinned(dial, &pinned))
        connect_directly(dial, &pinned);
    else if (!dial->is_redirected && dial->dialer->reaches_localhost &&
             hostname_means_localhost(&dial->target.host))
        connect_directly(dial, &loopback);
    else if (dial->parent && parents->resolve && !dial->target.host.is_address)
        connect_through_parent(dial, &(struct answer){0});
    else
        resolver_find(dial->dialer->resolver, &dial->target.host, &dial->lookup);
}

struct dial *dial_start(struct dialer *dialer, const struct destination *destination,
                        dial_callback *done, void *owner)
{
    struct dial *dial = NEW(struct dial);

    dial->dialer = dialer;
    dial->destination = *destination;
    dial->done = done;
    dial->owner = owner;
    evtimer_assign(&dial->deadline, dialer->loop->events, on_deadline, dial);
    timer_start(&dial->deadline, DIAL_MS);
    dial->lookup.answered = on_resolved;
    choose_route(dial);
    return dial;
}
