#include "request/postgres_login.h"

#include <openssl/rand.h>
#include <openssl/ssl.h>

#include "base/encode.h"
#include "base/escape.h"
#include "base/mem.h"
#include "fairness/job.h"
#include "postgres/scram.h"

enum {
    NONCE_BYTES = 18,
    QUOTED_MAX = 400, /* of a server's error */
};

struct postgres_login {
    struct postgres_login_order order; /* its stream is NULL once the login has ended */
    enum {
        AWAITS_METHOD,
        AWAITS_CHALLENGE,
        HASHES,
        AWAITS_SIGNATURE,
        AWAITS_OK,
        AWAITS_READY,
    } state;
    struct scram scram;
    struct job job;
    struct buf greeting, key;
};

static const struct failure out_of_turn = {.reason = REASON_UPSTREAM_PROTOCOL,
                                           .detail = "it does not follow PostgreSQL's login"};

/* Ending. */

static void login_free(struct postgres_login *login)
{
    secret_text_wipe(&login->order.password);
    scram_wipe(&login->scram);
    buf_free(&login->greeting);
    buf_free(&login->key);
    free(login);
}

/* A thread that is hashing cannot be stopped, so on_hashed() then frees the login. */
void postgres_login_cancel(struct postgres_login *login)
{
    if (login->order.stream)
        stream_close(STEAL(login->order.stream));
    if (job_cancel(&login->job))
        login_free(login);
}

/* This and the functions that take a message return whether the login goes on. */
static bool end(struct postgres_login *login, const struct postgres_outcome *outcome)
{
    login->order.done(login->order.owner, outcome);
    postgres_login_cancel(login);
    return false;
}

static bool fail(struct postgres_login *login, const struct failure *failure)
{
    return end(login, &(struct postgres_outcome){.failure = *failure});
}

/* Long words are left out and not cut, since part of a secret would escape being blanked. */
static bool take_error(struct postgres_login *login, struct slice body)
{
    AUTO_BUF struct buf detail = {0};
    struct slice words = postgres_error_field(body, 'M');

    escape_printable(&detail, words.len <= QUOTED_MAX ? words : S("its error is too long to show"));
    return end(login, &(struct postgres_outcome){
                          .failure = *FAILURE(REASON_UPSTREAM_LOGIN, buf_string(&detail)),
                          .sqlstate = postgres_error_field(body, 'C')});
}

/* SCRAM. */

/* RFC 5929 section 4.1. It appends nothing if the certificate's signature names no hash. */
static void add_certificate_hash(struct buf *out, X509 *certificate)
{
    int algorithm = NID_undef;
    unsigned len = 0;

    X509_get_signature_info(certificate, &algorithm, NULL, NULL, NULL);

    const EVP_MD *digest = algorithm == NID_md5 || algorithm == NID_sha1
                               ? EVP_sha256()
                               : EVP_get_digestbynid(algorithm);

    if (digest &&
        X509_digest(certificate, digest, (uint8_t *)buf_reserve(out, EVP_MAX_MD_SIZE), &len))
        buf_commit(out, len);
}

static bool offers(struct slice mechanisms, struct slice wanted)
{
    for (struct slice name; postgres_take_string(&mechanisms, &name) && name.len;)
        if (slice_equal(name, wanted))
            return true;
    return false;
}

static void send_first(struct postgres_login *login, enum scram_binding binding, struct slice hash)
{
    AUTO_BUF struct buf nonce = {0}, first = {0}, body = {0};
    char random[NONCE_BYTES];

    if (RAND_bytes((uint8_t *)random, sizeof(random)) != 1)
        mem_fail();
    encode_base64(&nonce, (struct slice){random, sizeof(random)});

    /* The server takes the user from the startup message. */
    scram_write_first(&login->scram,
                      &(struct scram_opening){binding, hash, S(""), buf_slice(&nonce)}, &first);
    postgres_add_string(&body,
                        binding == SCRAM_BOUND ? S(SCRAM_MECHANISM_BOUND) : S(SCRAM_MECHANISM));
    postgres_add_number(&body, (uint32_t)buf_len(&first));
    buf_add(&body, buf_slice(&first));
    postgres_write(stream_output(login->order.stream), POSTGRES_PASSWORD, buf_slice(&body));
}

static bool take_method(struct postgres_login *login, uint32_t code, struct slice mechanisms)
{
    AUTO_BUF struct buf hash = {0};

    add_certificate_hash(&hash, SSL_get0_peer_certificate(login->order.stream->tls));

    enum scram_binding binding = !buf_len(&hash)                                ? SCRAM_CANNOT_BIND
                                 : offers(mechanisms, S(SCRAM_MECHANISM_BOUND)) ? SCRAM_BOUND
                                                                                : SCRAM_NOT_OFFERED;

    if (code != POSTGRES_AUTH_SASL ||
        (binding != SCRAM_BOUND && !offers(mechanisms, S(SCRAM_MECHANISM))))
        return fail(login, FAILURE(REASON_UPSTREAM_LOGIN,
                                   "it does not offer SCRAM, and keymoat sends no password in the "
                                   "clear or by MD5; use scram-sha-256 in its pg_hba.conf"));
    send_first(login, binding, buf_slice(&hash));
    login->state = AWAITS_CHALLENGE;
    return true;
}

static void hash_password(struct job *job)
{
    struct postgres_login *login = CONTAINER_OF(job, struct postgres_login, job);

    scram_salt_password(&login->scram, buf_slice(&login->order.password.buf));
}

static void on_hashed(struct job *job)
{
    struct postgres_login *login = CONTAINER_OF(job, struct postgres_login, job);
    AUTO_BUF struct buf proof = {0};

    if (!login->order.stream) {
        login_free(login);
        return;
    }
    scram_write_proof(&login->scram, &proof);
    postgres_write(stream_output(login->order.stream), POSTGRES_PASSWORD, buf_slice(&proof));
    login->state = AWAITS_SIGNATURE;
}

static bool take_challenge(struct postgres_login *login, struct slice challenge)
{
    const char *problem = scram_read_challenge(&login->scram, challenge);

    if (problem)
        return fail(login, FAILURE(REASON_UPSTREAM_LOGIN, problem));
    login->state = HASHES;
    login->job = (struct job){.work = hash_password, .done = on_hashed};

    /* Even the usual count of iterations takes milliseconds, so it is given as too large for the
     * loop. */
    if (job_do(&login->job, login->order.usage, SIZE_MAX))
        on_hashed(&login->job);
    return true;
}

/* The server's messages. */

static bool take_greeting(struct postgres_login *login, const struct postgres_message *message)
{
    postgres_write(&login->greeting, (enum postgres_type)message->type, message->body);
    if (buf_len(&login->greeting) > POSTGRES_MESSAGE_MAX)
        return fail(login, FAILURE(REASON_UPSTREAM_PROTOCOL,
                                   "its greeting exceeds " POSTGRES_MESSAGE_TEXT));
    if (message->type == POSTGRES_BACKEND_KEY) {
        if (message->body.len != POSTGRES_KEY_SIZE || buf_len(&login->key))
            return fail(login, &out_of_turn);
        buf_add(&login->key, message->body);
    }
    return message->type != POSTGRES_READY ||
           end(login, &(struct postgres_outcome){.stream = STEAL(login->order.stream),
                                                 .greeting = buf_slice(&login->greeting),
                                                 .key = buf_slice(&login->key)});
}

/* A server may ask for no password at all. One that has begun SCRAM must finish it. */
static bool take_authentication(struct postgres_login *login,
                                const struct postgres_message *message)
{
    struct slice rest = message->body;
    uint32_t code;

    if (!postgres_take_number(&rest, &code))
        return fail(login, &out_of_turn);
    if (code == POSTGRES_AUTH_OK && (login->state == AWAITS_METHOD || login->state == AWAITS_OK)) {
        login->state = AWAITS_READY;
        return take_greeting(login, message);
    }
    if (login->state == AWAITS_METHOD)
        return take_method(login, code, rest);
    if (login->state == AWAITS_CHALLENGE && code == POSTGRES_AUTH_SASL_CONTINUE)
        return take_challenge(login, rest);
    if (login->state != AWAITS_SIGNATURE)
        return fail(login, &out_of_turn);
    if (code != POSTGRES_AUTH_SASL_FINAL || !scram_verify(&login->scram, rest))
        return fail(login,
                    FAILURE(REASON_UPSTREAM_LOGIN, "it did not prove that it knows the password"));
    login->state = AWAITS_OK;
    return true;
}

static bool take_message(struct postgres_login *login, const struct postgres_message *message)
{
    switch (message->type) {
    case POSTGRES_ERROR:
        return take_error(login, message->body);
    case POSTGRES_AUTHENTICATION:
        return take_authentication(login, message);
    case POSTGRES_NOTICE:
        return login->state != AWAITS_READY || take_greeting(login, message);
    case POSTGRES_BACKEND_KEY:
    case POSTGRES_PARAMETER_STATUS:
    case POSTGRES_READY:
        return login->state == AWAITS_READY ? take_greeting(login, message)
                                            : fail(login, &out_of_turn);
    default:
        return fail(login, &out_of_turn);
    }
}

static void on_stream(void *owner)
{
    struct postgres_login *login = owner;
    struct stream *stream = login->order.stream;
    struct slice rest = buf_slice(&stream->in);
    struct postgres_message message;
    enum postgres_reading reading;

    while ((reading = postgres_read(&rest, &message)) == POSTGRES_WHOLE) {
        buf_consume(&stream->in, buf_len(&stream->in) - rest.len);
        if (!take_message(login, &message))
            return;
    }
    if (reading == POSTGRES_MALFORMED)
        fail(login, FAILURE(REASON_UPSTREAM_PROTOCOL,
                            "a message is malformed, or exceeds " POSTGRES_MESSAGE_TEXT));
    else if (stream->ended)
        fail(login, FAILURE(REASON_UPSTREAM_PROTOCOL, "it hung up during the login"));
    else if (stream->timed_out)
        fail(login, FAILURE(REASON_UPSTREAM_TIMEOUT, "the login did not finish"));
}

struct postgres_login *postgres_login_start(const struct postgres_login_order *order)
{
    struct postgres_login *login = NEW(struct postgres_login);

    login->order = *order;
    stream_adopt(order->stream, on_stream, login);
    stream_set_deadline(order->stream, POSTGRES_LOGIN_MS);
    postgres_startup_write(stream_output(order->stream), order->request);
    return login;
}
