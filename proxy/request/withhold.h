/* Keeping a tenant's secrets, of any length, out of what is logged and shown of its requests. */
#pragma once

#include "creds/bound_secrets.h"
#include "request/transaction.h"

/* What is shown in place of a method that holds a secret. */
#define METHOD_WITHHELD "WITHHELD"

/* The secrets of the latest tenant to have judged it. Never NULL. */
struct bound_secrets *transaction_secrets(const struct transaction *transaction);

/* Set the transaction's `withholds_` members for its decision. If the host or a method holds a
 * secret, the path is withheld too, since that tells the log's readers not to rely on the record.
 */
void withhold_mark(struct transaction *transaction);

/* These return what may be shown. */
struct endpoint withhold_endpoint(const struct transaction *transaction,
                                  const struct endpoint *endpoint);
struct slice withhold_method(const struct transaction *transaction);
struct slice withhold_added_methods(const struct transaction *transaction,
                                    const struct added_methods *added);

/* The same for a name that no transaction carries. `active` may be NULL. */
struct hostname withhold_host(const struct active_tenant *active, const struct hostname *host);

/* Put stars in place of the secrets in what the verdict quotes of `body`. */
void withhold_in_verdict(const struct bound_secrets *secrets, struct slice body,
                         const struct content_verdict *verdict);

/* Append what a person is shown of the request: its methods, host, path and query. */
void withhold_add_request(struct buf *out, const struct transaction *transaction);
