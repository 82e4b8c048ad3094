#include "frontend/dns_server.h"

#include "audit/record.h"
#include "frontend/dns_relay.h"
#include "policy/decide.h"
#include "request/withhold.h"

enum {
    LENGTH_SIZE = 2, /* before each message over TCP (RFC 1035 section 4.2.2) */
};

struct name_client {
    struct worker_context *worker;
    struct stream *stream;
    LIST_ENTRY(name_client) link;
};

struct datagram {
    int fd;
    union socket_address from;
    socklen_t from_size;
    size_t len;
    char bytes[DNS_READ_SIZE];
};

struct dns_server {
    struct dns_relay relay;
    VEC(struct datagram) waiting; /* for the relay */
    LIST_HEAD(, name_client) clients;
    struct task retry;
};

/* Redirected traffic has no token, and so goes by the tenant with no name. NULL on a gateway whose
 * clients have tokens, which serves no DNS. */
static const struct policy *policy_of(const struct worker_context *worker)
{
    const struct active_tenant *active = active_tenants_find(&worker->tenants, "");

    return worker->listed_hosts || !active ? worker->listed_hosts : active->tenant->policy;
}

static bool needs_pin(const void *worker, const struct hostname *name)
{
    return policy_lists_stream_host(policy_of(worker), name);
}

void dns_server_pin(struct worker_context *worker)
{
    const struct policy *policy = policy_of(worker);

    if (!policy)
        return;
    FOR_EACH (service, policy->services)
        FOR_EACH (host, (*service)->hosts)
            if (scheme_goes_by_address(host->endpoint.scheme) && !host->is_wildcard &&
                !host->endpoint.host.is_address)
                dns_responder_pin(worker->names, &host->endpoint.host);
}

static enum dns_listing listing_of(const void *worker, const struct hostname *name)
{
    if (policy_lists_exact_host(policy_of(worker), name))
        return DNS_LISTED_EXACTLY;
    return policy_lists_host(policy_of(worker), name) ? DNS_LISTED_BY_WILDCARD : DNS_UNLISTED;
}

void dns_server_expect_search(struct worker_context *worker, const struct search_list *search)
{
    dns_responder_expect_search(worker->names, search, listing_of);
}

static void record_if_new(struct worker_context *worker, const struct dns_reply *reply)
{
    if (reply->name_is_new && worker->names_recorded < DNS_RECORDS_MAX &&
        !policy_lists_host(policy_of(worker), &reply->name)) {
        struct hostname name =
            withhold_host(active_tenants_find(&worker->tenants, ""), &reply->name);

        worker->names_recorded++;
        audit_record_dns(worker->audit_batch.log, hostname_slice(&name));
        audit_batch_write_soon(&worker->audit_batch);
    }
}

/* Append any reply, of at most `max` bytes. False if the query must wait, and be put again. */
static bool answer(struct worker_context *worker, struct slice bytes, size_t max, struct buf *out)
{
    struct dns_relay *relay = &worker->dns_server->relay;
    struct dns_query query;
    struct dns_reply reply;
    struct slice message;

    if (!dns_query_parse(bytes, &query))
        return true;

    enum dns_relay_outcome outcome = dns_relay_ask(relay, &query, &message);

    if (outcome == DNS_RELAY_ANSWERS)
        dns_reply_relay(&query, message, max, out);
    if (outcome != DNS_RELAY_DECLINES)
        return outcome == DNS_RELAY_ANSWERS;
    dns_responder_answer(worker->names, bytes, &reply);
    record_if_new(worker, &reply);
    if (reply.has_no_data)
        dns_relay_explain(relay, &query);
    buf_add(out, (struct slice){reply.bytes, reply.len});
    return true;
}

static bool answer_datagram(struct worker_context *worker, const struct datagram *query)
{
    AUTO_BUF struct buf reply = {0};

    if (!answer(worker, (struct slice){query->bytes, query->len}, DNS_REPLY_MAX, &reply))
        return false;
    if (buf_len(&reply))
        sendto(query->fd, buf_slice(&reply).ptr, buf_len(&reply), 0, &query->from.any,
               query->from_size);
    return true;
}

void dns_server_read(struct worker_context *worker, int fd)
{
    struct dns_server *server = worker->dns_server;
    struct datagram query = {.fd = fd};

    for (int i = 0; i < DNS_QUERIES_PER_TURN; i++) {
        query.from_size = sizeof(query.from);

        ssize_t count =
            recvfrom(fd, query.bytes, sizeof(query.bytes), 0, &query.from.any, &query.from_size);

        if (count < 0)
            return;
        query.len = (size_t)count;
        if (!answer_datagram(worker, &query) && server->waiting.count < DNS_WAITING_MAX)
            VEC_PUSH(server->waiting, query);
    }
}

void dns_server_forget(struct worker_context *worker, int fd)
{
    struct dns_server *server = worker->dns_server;
    size_t kept = 0;

    FOR_EACH (query, server->waiting)
        if (query->fd != fd)
            server->waiting.items[kept++] = *query;
    server->waiting.count = kept;
}

static void answer_waiting(struct task *task)
{
    struct dns_server *server = CONTAINER_OF(task, struct dns_server, retry);
    struct name_client *client;
    size_t kept = 0;

    FOR_EACH (query, server->waiting)
        if (!answer_datagram(server->relay.worker, query))
            server->waiting.items[kept++] = *query;
    server->waiting.count = kept;
    LIST_FOREACH (client, &server->clients, link)
        stream_wake(client->stream);
}

static void on_relay_answer(struct dns_relay *relay)
{
    loop_defer(&relay->worker->loop, &CONTAINER_OF(relay, struct dns_server, relay)->retry);
}

void dns_server_open(struct worker_context *worker, const struct address_range *pool)
{
    worker->names = dns_responder_new(pool, needs_pin, worker);
    worker->dns_server = NEW(struct dns_server);
    worker->dns_server->relay = (struct dns_relay){.worker = worker, .on_answer = on_relay_answer};
    worker->dns_server->retry.run = answer_waiting;
    dns_server_pin(worker);
}

void dns_server_close(struct worker_context *worker)
{
    AUTO_FREE struct dns_server *server = STEAL(worker->dns_server);

    if (!server)
        return;
    loop_cancel(&worker->loop, &server->retry);
    dns_relay_close(&server->relay);
    free(server->waiting.items);
    dns_responder_free(STEAL(worker->names));
}

static bool find_query(const struct buf *in, struct slice *query)
{
    struct slice rest = buf_slice(in), prefix = slice_take(&rest, LENGTH_SIZE);

    if (prefix.len < LENGTH_SIZE)
        return false;

    size_t size = (size_t)slice_big_endian(prefix);

    *query = slice_take(&rest, size);
    return query->len == size;
}

static void pump(void *owner)
{
    struct name_client *client = owner;
    struct stream *stream = client->stream;
    bool is_waiting = false;

    for (struct slice query; !stream_is_full(stream) && find_query(&stream->in, &query);) {
        AUTO_BUF struct buf reply = {0};

        is_waiting = !answer(client->worker, query, UINT16_MAX, &reply);
        if (is_waiting)
            break;
        buf_consume(&stream->in, LENGTH_SIZE + query.len);

        size_t len = buf_len(&reply);

        if (len == 0)
            continue;
        stream_write(stream, (struct slice){(char[]){(char)(len >> 8), (char)len}, LENGTH_SIZE});
        stream_write(stream, buf_slice(&reply));
        stream_set_deadline(stream, DNS_TCP_IDLE_MS);
    }
    if (stream->timed_out || stream->error ||
        (stream->ended && !stream_is_full(stream) && !is_waiting)) {
        stream_close(stream);
        LIST_REMOVE(client, link);
        free(client);
    }
}

void dns_server_start(struct worker_context *worker, struct stream *stream)
{
    struct name_client *client = NEW(struct name_client);

    *client = (struct name_client){worker, .stream = stream};
    LIST_INSERT_HEAD(&worker->dns_server->clients, client, link);
    stream_adopt(stream, pump, client);
    stream_set_deadline(stream, DNS_TCP_IDLE_MS);
}
