#include "frontend/remote_client.h"

#include <openssl/x509.h>

#include "base/print.h"
#include "ca/trust.h"
#include "config/bundle.h"
#include "frontend/proxy_port.h"

static void attempt(struct remote_call *call);

const struct endpoint *remote_call_url(const struct remote_call *call)
{
    const struct remote *remote = call->line->remote;

    return &remote->urls.items[call->turn % remote->urls.count];
}

void remote_call_cancel(struct remote_call *call)
{
    event_del(&call->deadline);
    if (call->dial)
        dial_cancel(STEAL(call->dial));
    if (call->stream)
        stream_abort(STEAL(call->stream));
}

static void pause_for(struct remote_call *call, unsigned milliseconds)
{
    call->is_pausing = true;
    timer_start(&call->deadline, milliseconds);
}

/* Nothing of the workload's has been sent yet, so trying again is always safe. No wait mends a
 * certificate. Pauses vary, so that a gateway which is back is not met by all its clients at once.
 */
static void move_on(struct remote_call *call, const struct failure *failure)
{
    size_t round = REMOTE_ATTEMPTS_PER_URL * call->line->remote->urls.count;
    uint64_t now = clock_us();

    remote_call_cancel(call);
    if (call->attempts >= round &&
        (now >= call->give_up_us || failure->reason == REASON_UPSTREAM_TLS)) {
        call->failed(call, failure);
        return;
    }
    if (call->attempts == round && !call->target.host.len)
        print_line(PRINT_NOTICE, "waiting for the gateway: %s", failure->detail);
    call->turn++;
    if (call->attempts >= round)
        pause_for(call, REMOTE_PAUSE_MS / 2 + (unsigned)(now % REMOTE_PAUSE_MS));
    else
        attempt(call);
}

/* The file may be about to be renewed, or a worker's copy may not have caught up with it. */
static bool may_await_renewal(const struct remote_call *call, unsigned status)
{
    return status == reason_info(REASON_UNAUTHORIZED)->status && !call->has_awaited_renewal &&
           call->target.host.len && remote_token_is_renewable(&call->line->remote->token);
}

static void on_answer(void *owner)
{
    struct remote_call *call = owner;
    struct stream *stream = call->stream;
    struct h1_piece piece;
    enum h1_event event = h1_read(&call->reader, &stream->in, stream->ended, &piece);

    if (event == H1_HEAD && may_await_renewal(call, piece.head.status)) {
        remote_call_cancel(call);
        call->has_awaited_renewal = true;
        pause_for(call, REMOTE_RENEWAL_WAIT_MS);
    } else if (event == H1_HEAD && piece.head.status < 500) {
        call->line->turn = call->turn;
        call->stream = NULL;
        remote_call_cancel(call);
        call->answered(call, stream, &piece.head);
    } else if (event == H1_HEAD) {
        move_on(call, FAILURE(REASON_UPSTREAM_PROTOCOL, "it is out of service"));
    } else if (event == H1_FAULT || stream->ended) {
        move_on(call, FAILURE(REASON_UPSTREAM_PROTOCOL,
                              "it gave no HTTP answer; check the scheme and port in its URL"));
    }
}

static void ask(const struct remote_call *call, struct buf *out)
{
    struct slice token = buf_slice(&call->line->token.buf);
    const struct endpoint *target = &call->target;

    if (target->host.len) {
        buf_add(out, S("CONNECT "));
        endpoint_add_authority(out, target);
    } else {
        buf_add(out, S("GET " CLIENT_CONFIG_PATH));
    }
    buf_add(out, S(" HTTP/1.1\r\nHost: "));
    endpoint_add_authority(out, target->host.len ? target : remote_call_url(call));
    if (token.len)
        buf_format(out, "\r\nProxy-Authorization: Bearer %.*s", SLICE_ARG(token));
    if (remote_token_is_renewable(&call->line->remote->token))
        buf_add(out, S("\r\n" PROXY_PORT_RENEWS ": 1"));
    if (call->is_redirected)
        buf_add(out, S("\r\n" PROXY_PORT_REDIRECTED ": 1"));
    buf_add(out, S("\r\n\r\n"));
}

static void on_dialled(void *owner, UNUSED struct dial *dial, const struct connection *connection,
                       const struct failure *failure)
{
    struct remote_call *call = owner;

    call->dial = NULL;
    if (failure) {
        move_on(call, failure);
        return;
    }
    verified_peer_free(connection->peer);
    call->turn += (unsigned)(connection->passed_over * call->line->remote->urls.count);
    call->stream = connection->stream;
    call->reader = (struct h1_reader){.reads_responses = true};
    stream_adopt(call->stream, on_answer, call);
    remote_token_refresh(&call->line->remote->token, &call->line->token);
    ask(call, stream_output(call->stream));
}

static void attempt(struct remote_call *call)
{
    const struct remote *remote = call->line->remote;
    const struct destination destination = {
        .endpoint = *remote_call_url(call),
        .route = &call->line->route,
        .protocols = S("\x08http/1.1"),
        .rotation = call->turn / remote->urls.count,
    };

    call->attempts++;
    call->is_pausing = false;
    call->dial = dial_start(&call->line->dialer, &destination, on_dialled, call);
    timer_start(&call->deadline, REMOTE_ATTEMPT_MS);
}

static void on_deadline(UNUSED evutil_socket_t fd, UNUSED short what, void *argument)
{
    struct remote_call *call = argument;

    if (call->is_pausing)
        attempt(call);
    else
        move_on(call, FAILURE(REASON_UPSTREAM_TIMEOUT, "it did not answer in time"));
}

void remote_call_start(struct remote_call *call)
{
    call->turn = call->line->turn;
    call->give_up_us = clock_us() + REMOTE_PATIENCE_MS * UINT64_C(1000);
    evtimer_assign(&call->deadline, call->line->dialer.loop->events, on_deadline, call);
    attempt(call);
}

const struct failure *remote_refusal(unsigned status)
{
    static const struct failure refusals[] = {
        {.reason = REASON_UNAUTHORIZED, .detail = "its token has expired or been revoked"},
        {.reason = REASON_CLIENT_LIMIT, .detail = "too many connections"},
        {.reason = REASON_UPSTREAM_CONNECT, .detail = "the gateway refused CONNECT"},
    };
    size_t i = 0;

    while (i + 1 < COUNT_OF(refusals) && reason_info(refusals[i].reason)->status != status)
        i++;
    return &refusals[i];
}

struct authority *remote_authority(const struct remote *remote)
{
    return authority_adopt(NULL, NULL, mem_must(X509_chain_up_ref(remote->client_config.roots)));
}

bool remote_is_loopback(const struct hostname *host)
{
    static const struct address_range v4 = {{AF_INET, {127}}, 8},
                                      v6 = {{AF_INET6, {[15] = 1}}, 128};
    struct address address;

    if (!address_parse(hostname_slice(host), &address))
        return slice_equal(hostname_slice(host), S("localhost"));
    return address_in_range(&address, &v4) || address_in_range(&address, &v6);
}

/* The gateway is the user's own choice and is usually private, so its address is not judged. */
void remote_dialer_open(struct remote_dialer *line, const struct remote *remote,
                        const struct tenant *tenant, struct loop *loop)
{
    *line = (struct remote_dialer){
        .remote = remote,
        .parents = tenant->parent_proxies.parents,
        .dialer = {loop, resolver_new(loop, &tenant->policy->dns),
                   tls_client_new(trust_bundle_paths, &remote->ca_files),
                   .parents = &line->parents},
        .turn = remote->first_turn,
    };
    secret_text_add(&line->token, buf_slice(&remote->token.text.buf));
    VEC_PUSH(line->route.allow_addresses, (struct address_range){.base.family = AF_INET});
    VEC_PUSH(line->route.allow_addresses, (struct address_range){.base.family = AF_INET6});
    FOR_EACH (file, remote->ca_files)
        strings_add(&line->route.ca_files, file->path);
    line->parents.bypass = (struct host_patterns){0};
    FOR_EACH (pattern, tenant->parent_proxies.parents.bypass)
        VEC_PUSH(line->parents.bypass, *pattern);
    FOR_EACH (url, remote->urls)
        if (remote_is_loopback(&url->host))
            (void)!host_patterns_add_bypass(&line->parents.bypass, hostname_slice(&url->host));
}

void remote_dialer_close(struct remote_dialer *line)
{
    resolver_free(line->dialer.resolver);
    own_addresses_free(&line->dialer.own);
    tls_client_free(line->dialer.tls);
    route_clear(&line->route);
    secret_text_wipe(&line->token);
    free(line->parents.bypass.items);
}

struct policy *remote_list_hosts(const struct remote *remote, struct error *error)
{
    return policy_compile(&(struct bundle){.allows = remote->client_config.hosts}, error);
}

void remote_pack(struct buf *out, const struct remote *remote)
{
    PACK_VALUES(out, remote->urls);
    route_files_pack(out, &remote->ca_files);
    pack_number(out, remote->first_turn);
    pack_strings(out, &remote->client_config.hosts);
    pack_bytes(out, buf_slice(&remote->token.text.buf));
}

void remote_unpack(struct unpacker *in, struct remote *remote)
{
    UNPACK_VALUES(in, remote->urls);
    route_files_unpack(in, &remote->ca_files);
    remote->first_turn = (unsigned)unpack_number(in);
    unpack_strings(in, &remote->client_config.hosts);
    secret_text_add(&remote->token.text, unpack_bytes(in));
}

void remote_free(struct remote *remote)
{
    free(remote->urls.items);
    remote_token_free(&remote->token);
    client_config_free(&remote->client_config);
    route_files_free(&remote->ca_files);
}
