/* A policy's credentials, each with its placeholder and its secret. */
#pragma once

#include "base/inputs.h"
#include "creds/scrub.h"
#include "policy/policy.h"

struct keyring;

struct binding_span {
    const struct binding *items;
    size_t count;
};

/* Read every secret, and derive the placeholders from the key in `identity_folder`, which is made
 * on first use. A missing secret is an error unless its credential is optional. The keyring borrows
 * from `policy`. */
MUST_USE struct keyring *keyring_open(const struct policy *policy, const char *identity_folder,
                                      struct inputs *inputs, struct error *error);

/* What a worker needs: which credentials are bound, their placeholders, and the secrets that
 * requests carry. `policy` is compiled from the same bundle at both ends. */
void keyring_pack(struct buf *out, const struct keyring *keyring);
MUST_USE struct keyring *keyring_unpack(struct unpacker *in, const struct policy *policy);

/* What only the supervisor's children need: the keys that mint, and how each source is reached. */
void keyring_pack_minting(struct buf *out, const struct keyring *keyring);
void keyring_unpack_minting(struct unpacker *in, struct keyring *keyring);

/* The tenant's keyring, which it borrows, with a lease of its own for each secret that depends on
 * the session. */
MUST_USE struct keyring *keyring_for_session(struct keyring *of_tenant);

/* Wipes the secrets. */
void keyring_free(struct keyring *keyring);

/* The bindings of these two services, and of all between them in order of name. */
struct binding_span keyring_span(const struct keyring *keyring, const struct service *first,
                                 const struct service *last);

/* Append NAME=placeholder for each credential that the workload is to find. */
void keyring_list_variables(const struct keyring *keyring, struct strings *variables);

/* Append the placeholders alone. */
void keyring_list_placeholders(const struct keyring *keyring, struct strings *placeholders);

/* Append every secret that it holds now, in the forms of secret_forms_add_for_scan(). */
void keyring_list_search_terms(const struct keyring *keyring, struct search_terms *search_terms);

/* Whether the outer NAME=value must stay outside: it is a source of a secret, or contains one. */
bool keyring_withholds(const struct keyring *keyring, const char *variable);
