/* Reading a signed JSON Web Token (RFC 7519) in its compact form (RFC 7515). Nothing here checks
 * the signature: see auth/jwks.h. Pure. */
#pragma once

#include "auth/token.h"

struct jws {
    struct slice signed_text;    /* borrows from the token */
    struct slice header, claims; /* JSON objects, in which no member is repeated */
    struct buf signature;

    /* A hash of what is signed. Anyone can turn one ECDSA signature into another that is as good,
     * so the signature has no part in it. */
    char id[TOKEN_ID_DIGITS + 1];
    time_t expiry, issued, not_before; /* the last two are 0 if the token does not say */

    struct buf header_room, claims_room;
};

/* Whether the text is meant for a JWT, sound or not. */
bool jws_resembles(struct slice text);

/* Fill a zeroed `jws`. Returns NULL, or static text that says what is wrong with the token. */
MUST_USE const char *jws_parse(struct slice text, struct jws *jws);
void jws_free(struct jws *jws);

/* Write a hash of `text` that has the form of a token's id, and is the same at every replica. */
void jws_derive_id(char id[static TOKEN_ID_DIGITS + 1], struct slice text);

/* The member with just that name. Empty if there is none, or if `object` is not one. */
struct slice jws_member(struct slice object, struct slice name);

/* What that member stands for, which may borrow from `room`. Empty unless it is a string. */
struct slice jws_string(struct slice object, struct slice name, struct buf *room);
