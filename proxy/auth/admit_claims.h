/* A JWT's claims, as an entry of `admit` reads them.
 *
 * In a claim's name, a slash leads into an object, as in kubernetes.io/namespace, or else is part
 * of a member's name, as in https://example.com/team. A name that can be read in two ways finds
 * nothing. A number, true or false counts as the text that spells it. Pure. */
#pragma once

#include "auth/jws.h"
#include "policy/admit_entry.h"

bool admit_claims_have_audience(const struct admit_entry *entry, struct slice claims);

/* Whether they meet `match`. Of a claim that is a list, any item will do. */
bool admit_claims_match(const struct admit_entry *entry, struct slice claims);

/* The token that the JWT stands for. Returns NULL, or static text that says what it lacks. */
MUST_USE const char *admit_claims_read(const struct admit_entry *entry, const struct jws *jws,
                                       struct token *token);
