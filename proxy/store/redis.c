#include "store/redis.h"

#include <errno.h>
#include <hiredis/hiredis.h>
#include <stdarg.h>

#include "ca/trust.h"
#include "ipc/monitor_call.h"
#include "net/dial.h"

extern const char store_script[];

/* The commands that open a connection, in order. */
enum greeting {
    GREETING_AUTH,
    GREETING_SELECT,
    GREETING_SCRIPT,
    GREETING_OVER,
};

struct redis {
    const struct store_settings *settings;
    int monitor_fd;
    struct error problem; /* empty while it is connected */
    struct event deadline;

    /* Connecting. */
    struct redis_call *connecting; /* or NULL */
    struct dialer dialer;
    struct parents no_parents;
    struct route route;
    struct address_range anywhere[2];
    struct redirect search;
    size_t domains_tried;
    struct dial *dial;
    struct monitor_call socket_call;
    enum greeting greeting;

    struct stream *stream;
    redisReader *reader;
    size_t unanswered_size; /* what the reader has been given since its last reply */
    char script_hash[41];
    STAILQ_HEAD(, redis_call) calls; /* replies come in this order */
};

const char *redis_problem(const struct redis *redis)
{
    return redis->problem.text[0] ? redis->problem.text : NULL;
}

static struct redis_call *take_call(struct redis *redis)
{
    struct redis_call *call = STAILQ_FIRST(&redis->calls);

    if (call)
        STAILQ_REMOVE_HEAD(&redis->calls, link);
    return call;
}

void redis_drop(struct redis *redis, const char *problem)
{
    struct redis_call *connecting = STEAL(redis->connecting);

    error_set(&redis->problem, "%s", problem);
    event_del(&redis->deadline);
    monitor_call_cancel(&redis->socket_call);
    if (redis->dial)
        dial_cancel(STEAL(redis->dial));
    if (redis->stream) {
        stream_abort(STEAL(redis->stream));
        redisReaderFree(STEAL(redis->reader));
    }
    for (struct redis_call *call; (call = take_call(redis));)
        call->answered(call, NULL, redis->problem.text);
    if (connecting)
        connecting->answered(connecting, NULL, redis->problem.text);
}

/* The timer is not moved for each call. When it fires, it is set for the oldest. */
static void on_deadline(UNUSED evutil_socket_t fd, UNUSED short what, void *argument)
{
    struct redis *redis = argument;
    const struct redis_call *oldest = STAILQ_FIRST(&redis->calls);
    uint64_t now_us = clock_us();

    if (redis->connecting || (oldest && oldest->due_us <= now_us))
        redis_drop(redis, "it did not answer in time");
    else if (oldest)
        timer_start(&redis->deadline, (unsigned)((oldest->due_us - now_us) / 1000 + 1));
}

/* Commands. */

/* The format is that of hiredis, in which %b takes a pointer and a size_t. */
static void send_command(struct redis *redis, const char *format, ...)
{
    char *command;
    va_list arguments;

    va_start(arguments, format);

    int len = redisvFormatCommand(&command, format, arguments);

    va_end(arguments);
    if (len < 0)
        mem_fail();
    stream_write(redis->stream, (struct slice){command, (size_t)len});
    redisFreeCommand(command);
}

void redis_run(struct redis *redis, struct redis_call *call, uint64_t epoch, uint64_t changes,
               struct slice request)
{
    send_command(redis, "EVALSHA %s 0 %llu %llu %b", redis->script_hash, (unsigned long long)epoch,
                 (unsigned long long)changes, request.ptr, request.len);
    call->due_us = clock_us() + STORE_ANSWER_MS * UINT64_C(1000);
    STAILQ_INSERT_TAIL(&redis->calls, call, link);
    if (!evtimer_pending(&redis->deadline, NULL))
        timer_start(&redis->deadline, STORE_ANSWER_MS);
}

/* Send the next of those commands that applies. */
static void greet(struct redis *redis, enum greeting next)
{
    const struct store_settings *settings = redis->settings;
    struct slice user = buf_slice(&settings->user), password = buf_slice(&settings->password);

    if (next == GREETING_AUTH && password.len) {
        redis->greeting = GREETING_AUTH;
        if (user.len)
            send_command(redis, "AUTH %b %b", user.ptr, user.len, password.ptr, password.len);
        else
            send_command(redis, "AUTH %b", password.ptr, password.len);
    } else if (next <= GREETING_SELECT && settings->database) {
        redis->greeting = GREETING_SELECT;
        send_command(redis, "SELECT %u", settings->database);
    } else {
        redis->greeting = GREETING_SCRIPT;
        send_command(redis, "SCRIPT LOAD %s", store_script);
    }
}

/* Replies. */

bool redis_take_number(struct slice *text, uint64_t *number)
{
    size_t space = slice_find(*text, ' '), end = slice_find(*text, '\n');
    struct slice digits = slice_take(text, space < end ? space : end);

    return slice_take(text, 1).len && slice_to_number(digits, UINT64_MAX, number);
}

/* The server's own words, without the place in the script that it adds. */
static const char *describe(const redisReply *raw, struct error *room)
{
    if (raw->type != REDIS_REPLY_ERROR)
        return REDIS_GARBLED;
    if (slice_starts(slice_of(raw->str), S("NOAUTH")))
        return "it wants a password; give one with --store-password-file";

    const char *place = strstr(raw->str, " script: ");

    error_set(room, "it says: %.*s", (int)(place ? (size_t)(place - raw->str) : raw->len),
              raw->str);
    return room->text;
}

static void take_greeting(struct redis *redis, const redisReply *raw)
{
    struct error room;

    if (redis->greeting != GREETING_SCRIPT && raw->type == REDIS_REPLY_STATUS) {
        greet(redis, redis->greeting + 1);
    } else if (redis->greeting == GREETING_AUTH) { /* its words might quote the password */
        redis_drop(redis, "it does not accept the user and password");
    } else if (raw->type == REDIS_REPLY_STRING && raw->len == sizeof(redis->script_hash) - 1) {
        struct redis_call *connecting = STEAL(redis->connecting);

        memcpy(redis->script_hash, raw->str, raw->len);
        redis->greeting = GREETING_OVER;
        redis->problem.text[0] = '\0';
        event_del(&redis->deadline);
        connecting->answered(connecting, &(struct redis_reply){0}, NULL);
    } else {
        redis_drop(redis, describe(raw, &room));
    }
}

static bool parse_reply(const redisReply *raw, struct redis_reply *reply)
{
    uint64_t is_closed, is_used;

    if (raw->type != REDIS_REPLY_STRING)
        return false;
    reply->text = (struct slice){raw->str, raw->len};
    if (!redis_take_number(&reply->text, &reply->epoch) ||
        !redis_take_number(&reply->text, &reply->changes) ||
        !redis_take_number(&reply->text, &is_closed) || !redis_take_number(&reply->text, &is_used))
        return false;
    reply->is_closed = is_closed;
    reply->is_used = is_used;
    return true;
}

static void take_reply(struct redis *redis, const redisReply *raw)
{
    struct redis_call *call = take_call(redis);
    struct redis_reply reply;
    struct error room;

    if (!call)
        redis_drop(redis, describe(raw, &room));
    else if (parse_reply(raw, &reply))
        call->answered(call, &reply, NULL);
    else
        call->answered(call, NULL, describe(raw, &room));
}

static const char *why_ended(const struct redis *redis)
{
    if (redis->connecting && !redis->stream->tls && !redis->settings->socket.size)
        return "it closed the connection; if it speaks TLS, write rediss://";
    return redis->stream->error ? strerror(redis->stream->error) : "it closed the connection";
}

/* No command here gets an array, for which hiredis would allocate whatever its header says. */
static int next_reply(redisReader *reader, void **raw)
{
    *raw = NULL;
    if (reader->pos == reader->len)
        return REDIS_OK;
    if (reader->ridx < 0 && !slice_contains(S("+-$"), (struct slice){reader->buf + reader->pos, 1}))
        return REDIS_ERR;
    return redisReaderGetReply(reader, raw);
}

static void pump(void *owner)
{
    struct redis *redis = owner;
    struct slice input = buf_slice(&redis->stream->in);
    int status = redisReaderFeed(redis->reader, input.ptr, input.len);
    void *raw;

    redis->unanswered_size += input.len;
    buf_clear(&redis->stream->in);
    while (status == REDIS_OK && (status = next_reply(redis->reader, &raw)) == REDIS_OK && raw) {
        redis->unanswered_size = 0;
        (redis->greeting == GREETING_OVER ? take_reply : take_greeting)(redis, raw);
        freeReplyObject(raw);
        if (!redis->stream)
            return;
    }
    if (status != REDIS_OK || redis->unanswered_size > STORE_REPLY_MAX)
        redis_drop(redis, "it does not speak the protocol of Redis");
    else if (redis->stream->ended)
        redis_drop(redis, why_ended(redis));
}

/* Connecting. */

static void begin(struct redis *redis, struct stream *stream)
{
    redis->stream = stream;
    redis->reader = mem_must(redisReaderCreate());
    redis->unanswered_size = 0;
    stream_adopt(stream, pump, redis);
    greet(redis, GREETING_AUTH);
}

/* The resolver has no search list, and a store in a cluster is often known by a short name. */
static bool try_next_domain(struct redis *redis)
{
    const struct store_settings *settings = redis->settings;

    if (redis->domains_tried == settings->search.count)
        return false;

    AUTO_FREE char *name = mem_format("%s.%s", settings->endpoint.host.text,
                                      settings->search.items[redis->domains_tried++].text);

    redis->route.connect_to.count = 1;
    return hostname_parse(slice_of(name), &redis->search.to.host);
}

static void dial(struct redis *redis);

static void on_dialled(void *owner, UNUSED struct dial *done, const struct connection *connection,
                       const struct failure *failure)
{
    struct redis *redis = owner;
    struct error problem;

    redis->dial = NULL;
    if (connection) {
        verified_peer_free(connection->peer);
        begin(redis, connection->stream);
    } else if (failure->reason == REASON_UPSTREAM_DNS && try_next_domain(redis)) {
        dial(redis);
    } else {
        error_set(&problem, "%s: %s", reason_info(failure->reason)->meaning, failure->detail);
        redis_drop(redis, problem.text);
    }
}

static void dial(struct redis *redis)
{
    redis->dial = dial_start(
        &redis->dialer,
        &(struct destination){.endpoint = redis->settings->endpoint, .route = &redis->route},
        on_dialled, redis);
}

static void on_socket(struct monitor_call *call, bool granted, struct slice answer)
{
    struct redis *redis = CONTAINER_OF(call, struct redis, socket_call);

    if (granted && *call->enclosed >= 0) {
        begin(redis, stream_new(redis->dialer.loop, *call->enclosed));
        *call->enclosed = -1;
    } else {
        redis_drop(redis, granted ? strerror(EMFILE) : answer.ptr);
    }
}

void redis_connect(struct redis *redis, struct redis_call *call)
{
    int fd;

    redis->connecting = call;
    redis->route.connect_to.count = redis->domains_tried = 0;
    timer_start(&redis->deadline, STORE_CONNECT_MS);
    if (!redis->settings->socket.size)
        dial(redis);
    else if (redis->monitor_fd >= 0)
        monitor_call_send(&redis->socket_call, redis->dialer.loop, redis->monitor_fd,
                          MONITOR_CALL_STORE, S(""), STORE_CONNECT_MS);
    else if ((fd = store_settings_connect(redis->settings)) >= 0)
        begin(redis, stream_new(redis->dialer.loop, fd));
    else
        redis_drop(redis, strerror(errno));
}

struct redis *redis_new(struct loop *loop, const struct store_settings *settings, int monitor_fd)
{
    static const struct name_servers the_systems;
    struct redis *redis = NEW(struct redis);

    *redis = (struct redis){
        .settings = settings,
        .monitor_fd = monitor_fd,
        .problem = {"keymoat has not reached it yet"},
        .dialer = {loop, resolver_new(loop, &the_systems),
                   tls_client_new(trust_bundle_paths, &settings->ca_files),
                   .parents = &redis->no_parents},
        .route = {settings->route.ca_files,
                  {redis->anywhere, 2},
                  .connect_to = {&redis->search, 0}},
        .anywhere = {{.base.family = AF_INET}, {.base.family = AF_INET6}},
        .search.to.kind = HOST_PATTERN_NAME,
        .socket_call.answered = on_socket,
    };
    STAILQ_INIT(&redis->calls);
    evtimer_assign(&redis->deadline, loop->events, on_deadline, redis);
    return redis;
}

void redis_free(struct redis *redis)
{
    if (!redis)
        return;
    redis_drop(redis, "keymoat is stopping");
    resolver_free(redis->dialer.resolver);
    tls_client_free(redis->dialer.tls);
    own_addresses_free(&redis->dialer.own);
    free(redis);
}
