/* The client's side of SCRAM-SHA-256 (RFC 5802 and RFC 7677). Pure. Call the functions in order. */
#pragma once

#include <openssl/sha.h>

#include "base/buf.h"

#define SCRAM_MECHANISM       "SCRAM-SHA-256"
#define SCRAM_MECHANISM_BOUND "SCRAM-SHA-256-PLUS"

enum scram_binding {
    SCRAM_CANNOT_BIND,
    SCRAM_NOT_OFFERED, /* a server that did offer it then knows that its offer was removed */
    SCRAM_BOUND,       /* to the server's certificate (RFC 5929 section 4) */
};

/* Zeroed, it has not begun. */
struct scram {
    struct buf channel;    /* the GS2 header, and the certificate's hash */
    struct buf transcript; /* the AuthMessage */
    struct buf nonce, salt;
    uint64_t iterations;
    uint8_t salted_password[SHA256_DIGEST_LENGTH], server_signature[SHA256_DIGEST_LENGTH];
};

struct scram_opening {
    enum scram_binding binding;
    struct slice certificate_hash; /* if it is bound */
    struct slice user, nonce;      /* with no ',' in them, nor '=' in the user */
};

void scram_write_first(struct scram *scram, const struct scram_opening *opening, struct buf *out);

/* NULL, or static text that says what is wrong with the server's first message. */
MUST_USE const char *scram_read_challenge(struct scram *scram, struct slice message);

/* This is the slow step. */
void scram_salt_password(struct scram *scram, struct slice password);

void scram_write_proof(struct scram *scram, struct buf *out);

/* Whether the server's last message shows that it knows the password. */
MUST_USE bool scram_verify(const struct scram *scram, struct slice message);

void scram_wipe(struct scram *scram);
