#include "net/stream_tls.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/ssl.h>

#include "base/mem.h"

static int bio_read(BIO *bio, char *room, size_t size, size_t *count)
{
    struct stream *stream = BIO_get_data(bio);
    struct slice bytes = slice_take(&stream->ciphertext, size);

    BIO_clear_retry_flags(bio);
    *count = bytes.len;
    if (bytes.len == 0) {
        BIO_set_retry_read(bio);
        return 0;
    }
    memcpy(room, bytes.ptr, bytes.len);
    return 1;
}

static int bio_write(BIO *bio, const char *bytes, size_t size, size_t *count)
{
    struct stream *stream = BIO_get_data(bio);

    buf_add(buf_pool_lend(&stream->loop->buffers, &stream->out), (struct slice){bytes, size});
    *count = size;
    return 1;
}

static long bio_control(UNUSED BIO *bio, int command, UNUSED long number, UNUSED void *pointer)
{
    return command == BIO_CTRL_FLUSH;
}

void stream_tls_attach(struct stream *stream, SSL *tls)
{
    static BIO_METHOD *method;

    if (!method) {
        method = mem_must(BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "stream"));
        BIO_meth_set_read_ex(method, bio_read);
        BIO_meth_set_write_ex(method, bio_write);
        BIO_meth_set_ctrl(method, bio_control);
    }

    BIO *bio = mem_must(BIO_new(method));

    BIO_set_data(bio, stream);
    BIO_set_init(bio, 1);
    SSL_set_bio(tls, bio, bio);
    stream->tls = tls;

    /* Most runs have few connections, and those are spared two allocations for each record. */
    if (stream->loop->tls_keepers < TLS_KEEPERS_MAX)
        stream->loop->tls_keepers++;
    else
        SSL_set_mode(tls, SSL_MODE_RELEASE_BUFFERS);
}

void stream_tls_free(struct stream *stream)
{
    if (stream->tls && !(SSL_get_mode(stream->tls) & SSL_MODE_RELEASE_BUFFERS))
        stream->loop->tls_keepers--;
    SSL_free(stream->tls);
}

static void fail(struct stream *stream)
{
    if (!stream->error)
        stream->error = EPROTO;
    if (!stream->tls_error) /* a send may fail before the peer's alert is read */
        stream->tls_error = ERR_peek_last_error();
    stream->ended = true;
    ERR_clear_error();
    stream_wake(stream);
}

void stream_tls_receive(struct stream *stream, struct slice ciphertext)
{
    size_t room = ciphertext.len + 1, count;

    stream->ciphertext = ciphertext;
    buf_pool_lend(&stream->loop->buffers, &stream->in);
    do {
        if (!SSL_read_ex(stream->tls, buf_reserve(&stream->in, room), room, &count)) {
            int why = SSL_get_error(stream->tls, 0);

            if (why == SSL_ERROR_ZERO_RETURN)
                stream->ended = true;
            else if (why != SSL_ERROR_WANT_READ)
                fail(stream);
            break;
        }
        buf_commit(&stream->in, count);

        /* Only a read that filled its room can have left part of a record behind. */
        room = stream->ciphertext.len + (count == room ? (size_t)SSL_pending(stream->tls) : 0) + 1;
    } while (room > 1);
    stream->ciphertext = (struct slice){0};
}

bool stream_tls_is_in_record(const struct stream *stream)
{
    /* "RB" is OpenSSL's word for having a record's header, and awaiting its body. */
    return SSL_has_pending(stream->tls) || strcmp(SSL_rstate_string(stream->tls), "RB") == 0;
}

static void encrypt(struct stream *stream, struct slice plain)
{
    size_t count;

    if (plain.len && !SSL_write_ex(stream->tls, plain.ptr, plain.len, &count))
        fail(stream);
}

void stream_tls_encrypt(struct stream *stream, struct slice more)
{
    encrypt(stream, buf_slice(&stream->plaintext));
    buf_clear(&stream->plaintext);
    encrypt(stream, more);
}

void stream_tls_finish(struct stream *stream)
{
    if (!stream->error && SSL_is_init_finished(stream->tls) && SSL_shutdown(stream->tls) < 0)
        ERR_clear_error();
}
