#include "frontend/socks_client.h"

#include "http/socks5.h"

#define MALFORMED "its SOCKS5 handshake is malformed"
#define CUT_OFF                                                                                \
    "its token seems to be cut off. SOCKS5 holds 255 bytes in the user's name and 255 in the " \
    "password: split the token over both, or sign a JWT with ES256 or EdDSA"

const char socks_must_wait[] = "its token cannot be judged yet";

/* What one call works with. */
struct turn {
    struct socks_client *client;
    struct slice in;
    struct buf out;
    socks_identify *identify;
    void *owner;
};

static enum socks_progress refuse(struct turn *turn, enum reason reason, const char *detail)
{
    turn->client->failure = *FAILURE(reason, detail);
    return SOCKS_REFUSED;
}

/* The token is the password. One that is too long for that starts in the user's name. */
static const char *log_in(struct turn *turn, struct slice user, struct slice password)
{
    CLEANUP(buf_wipe) struct buf joined = {0}, credentials = {0};
    struct client_info *caller = &turn->client->caller;
    struct token token;

    buf_add(&joined, user);
    buf_add(&joined, password);

    bool is_split = !password.len || token_claims(buf_slice(&joined), &token);

    if (buf_len(&joined)) {
        buf_add(&credentials, S("Bearer "));
        buf_add(&credentials, is_split ? buf_slice(&joined) : password);
    }
    *caller = (struct client_info){0};

    const char *objection = turn->identify(turn->owner, buf_slice(&credentials), caller);
    bool is_full = password.len == UINT8_MAX && (!user.len || !is_split || user.len == UINT8_MAX);

    return objection && objection != socks_must_wait && !caller->pass.id[0] && is_full ? CUT_OFF
                                                                                       : objection;
}

static enum socks_progress take_greeting(struct turn *turn)
{
    const char *objection = turn->client->objection;
    struct slice methods;
    enum socks5_reading reading = socks5_read_greeting(&turn->in, &methods);

    if (reading == SOCKS5_INCOMPLETE)
        return SOCKS_NEEDS_INPUT;
    if (reading == SOCKS5_MALFORMED || objection) {
        socks5_write_method(&turn->out, SOCKS5_NO_METHOD);
        return reading == SOCKS5_MALFORMED ? refuse(turn, REASON_BAD_REQUEST, MALFORMED)
                                           : refuse(turn, REASON_UNAUTHORIZED, objection);
    }
    if (slice_find(methods, SOCKS5_PASSWORD) < methods.len) {
        socks5_write_method(&turn->out, SOCKS5_PASSWORD);
        turn->client->step = SOCKS_AT_LOGIN;
        return SOCKS_NEEDS_INPUT;
    }
    objection = slice_find(methods, SOCKS5_NO_LOGIN) < methods.len
                    ? log_in(turn, S(""), S(""))
                    : "it offers no SOCKS5 login by password";
    socks5_write_method(&turn->out, objection ? SOCKS5_NO_METHOD : SOCKS5_NO_LOGIN);
    turn->client->step = SOCKS_AT_REQUEST;
    return objection ? refuse(turn, REASON_UNAUTHORIZED, objection) : SOCKS_NEEDS_INPUT;
}

static enum socks_progress take_login(struct turn *turn)
{
    struct slice rest = turn->in, user, password;
    enum socks5_reading reading = socks5_read_login(&rest, &user, &password);

    if (reading == SOCKS5_INCOMPLETE)
        return SOCKS_NEEDS_INPUT;

    const char *objection = reading == SOCKS5_WHOLE ? log_in(turn, user, password) : MALFORMED;

    if (objection == socks_must_wait)
        return SOCKS_WAITS;
    turn->in = rest;
    socks5_write_login_result(&turn->out, !objection);
    turn->client->step = SOCKS_AT_REQUEST;
    if (!objection)
        return SOCKS_NEEDS_INPUT;
    return refuse(turn, reading == SOCKS5_WHOLE ? REASON_UNAUTHORIZED : REASON_BAD_REQUEST,
                  objection);
}

/* An address says little, as the client or its provider has usually looked a name up. So it is
 * taken as a redirected connection's is: the server name or Host decides, and is looked up anew. */
static enum socks_progress take_request(struct turn *turn)
{
    struct client_info *caller = &turn->client->caller;
    enum socks5_reply refusal;
    enum socks5_reading reading = socks5_read_request(&turn->in, &caller->dialled, &refusal);

    if (reading == SOCKS5_INCOMPLETE)
        return SOCKS_NEEDS_INPUT;
    if (reading == SOCKS5_MALFORMED) {
        socks5_write_reply(&turn->out, refusal);
        return refuse(turn, REASON_BAD_REQUEST,
                      refusal == SOCKS5_BAD_COMMAND ? "of SOCKS5's commands, only CONNECT is served"
                                                    : MALFORMED);
    }
    caller->target = caller->dialled.host;
    caller->is_redirected = caller->target.is_address;
    caller->is_bound = !caller->is_redirected;
    return SOCKS_HAS_TARGET;
}

enum socks_progress socks_client_advance(struct socks_client *client, struct stream *stream,
                                         socks_identify *identify, void *owner)
{
    struct turn turn = {client, buf_slice(&stream->in), .identify = identify, .owner = owner};
    enum socks_progress progress = SOCKS_NEEDS_INPUT;

    if (client->step == SOCKS_AT_GREETING)
        progress = take_greeting(&turn);
    if (client->step == SOCKS_AT_LOGIN && progress == SOCKS_NEEDS_INPUT)
        progress = take_login(&turn);
    if (client->step == SOCKS_AT_REQUEST && progress == SOCKS_NEEDS_INPUT)
        progress = take_request(&turn);
    if (progress == SOCKS_NEEDS_INPUT && (stream->ended || stream->timed_out))
        progress = refuse(&turn, REASON_BAD_REQUEST, "its SOCKS5 handshake was left unfinished");
    buf_consume(&stream->in, buf_len(&stream->in) - turn.in.len);
    if (buf_len(&turn.out))
        stream_write(stream, buf_slice(&turn.out));
    buf_free(&turn.out);
    return progress;
}

void socks_client_answer(struct stream *stream, bool is_admitted)
{
    socks5_write_reply(stream_output(stream), is_admitted ? SOCKS5_SUCCEEDED : SOCKS5_NOT_ALLOWED);
}
