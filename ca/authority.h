/* The certificate authority that the workload trusts. */
#pragma once

#include <openssl/x509.h>
#include <time.h>

#include "base/endpoint.h"
#include "base/error.h"

struct authority;

/* A new P-256 root, whose key exists only in memory. */
MUST_USE struct authority *authority_generate(struct error *error);

/* The CA that is kept in `folder`, which is made on first use. ca.key holds its key, its
 * certificate and any issuers of that. ca.pem holds its root, and any other that clients are to
 * trust while the CA changes. A folder that has both need not be writable. */
MUST_USE struct authority *authority_open(const char *folder, struct error *error);

/* Takes all three. `chain` starts with the key's certificate, and each after that issued the one
 * before. With neither of those it can be trusted but cannot issue. `roots` may be NULL too. */
MUST_USE struct authority *authority_adopt(EVP_PKEY *key, STACK_OF(X509) *chain,
                                           STACK_OF(X509) *roots);
void authority_free(struct authority *authority);

/* Borrowed. */
X509 *authority_certificate(const struct authority *authority);
EVP_PKEY *authority_key(const struct authority *authority);
STACK_OF(X509) *authority_chain(const struct authority *authority);
STACK_OF(X509) *authority_roots(const struct authority *authority); /* its own is the first */

/* Every certificate in PEM text; or NULL if one of them is damaged. For certificates_free(). */
MUST_USE STACK_OF(X509) *certificates_parse(struct slice pem);
void certificates_add(STACK_OF(X509) *list, X509 *certificate); /* with a reference of its own */
void certificates_free(STACK_OF(X509) *list);

/* A server certificate for `host` and `key`, or NULL. It is valid from CLOCK_SLACK_DAYS before
 * `now` until LEAF_DAYS after. For X509_free(). */
MUST_USE X509 *authority_issue(const struct authority *authority, const struct hostname *host,
                               EVP_PKEY *key, time_t now);
