/* What a client shows to a gateway. Whoever has the key can check one, so replicas share no state.
 *
 *     keymoat2~POLICY~CLIENT~EXPIRY~ID~ISSUED~SESSION~SIGNATURE
 *
 * Times are in seconds since 1970, and SIGNATURE is the HMAC-SHA256 of all that precedes it. That,
 * CLIENT and SESSION are in base64url, so no character needs quoting in a URL or a shell. Tokens of
 * the first format are still read. It has a plain CLIENT and a hex SIGNATURE:
 *
 *     keymoat1~POLICY~CLIENT~EXPIRY~ID~SIGNATURE
 *
 * Pure. */
#pragma once

#include <time.h>

#include "base/bounds.h"
#include "base/buf.h"
#include "base/keyfile.h"
#include "policy/session_values.h"

#define TOKEN_KEY_FILE  "token.key"
#define TOKEN_ID_DIGITS 16

struct token {
    char policy[CALLER_NAME_MAX + 1], client[CLIENT_NAME_MAX + 1];
    char id[TOKEN_ID_DIGITS + 1];
    char issuer[TOKEN_ID_DIGITS + 1]; /* stands for who names the client; empty if keymoat does */
    time_t expiry;
    time_t issued; /* 0 if the token does not say */
    struct session_values session;
};

/* A policy's name. It has no '~', so POLICY~CLIENT names one client of one policy. */
#define TOKEN_NAME_RULE "1 to " TEXT_OF(CALLER_NAME_MAX) " letters, digits, '.', '_' and '-'"
bool token_is_name(struct slice text);

/* A client's name. It has no space, quote or '#', and nothing that a shell expands. */
#define TOKEN_CLIENT_MARKS "._-@/:+=,%"
#define TOKEN_CLIENT_RULE \
    "1 to " TEXT_OF(CLIENT_NAME_MAX) " letters, digits and any of " TOKEN_CLIENT_MARKS
bool token_is_client(struct slice text);

bool token_is_id(struct slice text);

/* Name the client after any text, by percent-encoding '%' and what a name cannot have. Texts that
 * differ give names that differ. False if it is empty or too long. */
bool token_name_client(struct token *token, struct slice text);

void token_write(struct buf *out, const struct token *token, const struct keyfile *key);

/* Read what one of keymoat's own tokens claims, without checking its signature. */
MUST_USE bool token_parse(struct slice text, struct token *token);

/* The same, if this key signed it. Its expiry is the caller's to judge. */
MUST_USE bool token_verify(struct slice text, const struct keyfile *key, struct token *token);

/* As token_parse(), but for a JWT too. Only `admit` can tell a JWT's policy and client, so the
 * first is left empty, and the second is its `sub`, if it has one. */
MUST_USE bool token_claims(struct slice text, struct token *token);
