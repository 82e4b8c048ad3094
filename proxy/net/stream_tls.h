/* The TLS layer of a stream, for stream.c. OpenSSL never sees the socket: it reads from and writes
 * to memory, so that one system call moves many records, and no write ever has to be retried. */
#pragma once

#include "net/stream.h"

void stream_tls_attach(struct stream *stream, SSL *tls);
void stream_tls_free(struct stream *stream);

/* Advance the handshake, and decrypt all of `ciphertext` into `in`. */
void stream_tls_receive(struct stream *stream, struct slice ciphertext);

/* Whether part of a record has arrived, and the rest has not. */
bool stream_tls_is_in_record(const struct stream *stream);

/* Encrypt `plaintext` and then `more`, into `out`. */
void stream_tls_encrypt(struct stream *stream, struct slice more);

/* Queue close_notify. */
void stream_tls_finish(struct stream *stream);
