#include "frontend/postgres_client.h"

#include "net/client_hello.h"
#include "request/postgres.h"

struct postgres_client {
    struct worker_context *worker;
    struct stream *stream;
    struct client_info caller;
    struct postgres_request request;
    bool has_tls, has_asked_for_gss;
};

static void on_stream(void *owner);

/* These return whether the client is still to be read. */

static bool drop(struct postgres_client *client)
{
    stream_close(client->stream);
    postgres_request_free(&client->request);
    free(client);
    return false;
}

static bool begin(struct postgres_client *client, const struct failure *fault)
{
    postgres_begin(client->worker, client->stream, &client->caller, &client->request, fault);
    free(client);
    return false;
}

static bool refuse(struct postgres_client *client, const char *detail)
{
    return begin(client, FAILURE(REASON_BAD_REQUEST, detail));
}

/* Whatever the client has sent ahead goes to the handshake, and so never passes for encrypted. */
static bool start_tls(struct postgres_client *client)
{
    SSL *tls = tls_server_session(client->worker->tls_server, &client->caller.dialled.host);

    if (!tls)
        return drop(client);
    tls_server_speak(tls, POSTGRES_ALPN);
    if (client->stream->tls) { /* That is the TLS of the proxy port. */
        client->stream = stream_new_over(client->stream);
        stream_adopt(client->stream, on_stream, client);
        stream_set_deadline(client->stream, POSTGRES_LOGIN_MS);
    }
    client->has_tls = true;
    stream_start_tls(client->stream, tls);
    return true;
}

/* The placeholder is no secret, so it is asked for in the clear, which every client can do. */
static bool take_startup(struct postgres_client *client, uint32_t version, struct slice parameters)
{
    if (!postgres_startup_read(&client->request, parameters))
        return refuse(client, "its startup message is malformed, or does not name one user");

    struct buf *out = stream_output(client->stream);

    if (version != POSTGRES_VERSION_3_0 || client->request.extension_count)
        postgres_startup_decline_extensions(out, &client->request);
    postgres_write_numbered(out, POSTGRES_AUTHENTICATION, POSTGRES_AUTH_CLEARTEXT, S(""));
    return true;
}

static bool take_opening(struct postgres_client *client, struct slice body)
{
    uint32_t code = 0;
    bool is_bare = postgres_take_number(&body, &code) && body.len == 0 && !client->has_tls;

    if (code == POSTGRES_SSL_REQUEST && is_bare) {
        stream_write(client->stream, S("S"));
        return start_tls(client);
    }
    if (code == POSTGRES_GSSENC_REQUEST && is_bare && !client->has_asked_for_gss) {
        client->has_asked_for_gss = true;
        stream_write(client->stream, S("N"));
        return true;
    }
    if (code == POSTGRES_CANCEL_REQUEST && body.len == POSTGRES_KEY_SIZE) {
        client->request.cancels = true;
        memcpy(client->request.key, body.ptr, body.len);
        return begin(client, NULL);
    }
    return code >> 16 == POSTGRES_VERSION_3_0 >> 16
               ? take_startup(client, code, body)
               : refuse(client, "it does not speak version 3 of PostgreSQL's protocol");
}

static bool take_password(struct postgres_client *client, struct postgres_message message)
{
    struct slice password;

    if (message.type != POSTGRES_PASSWORD || !postgres_take_string(&message.body, &password) ||
        message.body.len)
        return refuse(client, "it did not send a password when it was asked for one");
    client->request.password = slice_dup(password);
    return begin(client, NULL);
}

/* A client may well hang up here: psql does, to ask its user for the password. */
static bool read_one(struct postgres_client *client)
{
    struct stream *stream = client->stream;
    struct slice rest = buf_slice(&stream->in);
    bool has_started = client->request.user != NULL;
    struct postgres_message message;

    if (!has_started && !client->has_tls && client_hello_starts(rest))
        return start_tls(client);

    enum postgres_reading reading =
        has_started ? postgres_read(&rest, &message) : postgres_read_untyped(&rest, &message.body);

    if (reading == POSTGRES_MALFORMED)
        return refuse(client, "a message is not PostgreSQL's, or exceeds " POSTGRES_MESSAGE_TEXT);
    if (reading == POSTGRES_INCOMPLETE)
        return (stream->ended || stream->timed_out) && drop(client);
    buf_consume(&stream->in, buf_len(&stream->in) - rest.len);
    return has_started ? take_password(client, message) : take_opening(client, message.body);
}

static void on_stream(void *owner)
{
    while (read_one(owner))
        continue;
}

void postgres_client_start(struct worker_context *worker, struct stream *stream,
                           const struct client_info *caller)
{
    struct postgres_client *client = NEW(struct postgres_client);

    *client = (struct postgres_client){.worker = worker, .stream = stream, .caller = *caller};
    stream_adopt(stream, on_stream, client);
    stream_set_deadline(stream, POSTGRES_LOGIN_MS);
}
