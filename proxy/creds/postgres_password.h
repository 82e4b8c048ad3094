/* A PostgreSQL credential. Its source holds the password, or a URL with the password in it. */
#pragma once

#include "creds/binding.h"
#include "creds/swap.h"
#include "postgres/startup.h"

/* If the lease's secret is such a URL, put the password in its place. */
MUST_USE bool postgres_password_extract(struct lease *lease, const char *origin,
                                        struct error *error);

/* The URL as the workload may see it, with nothing between ':' and the first '@'. NULL if `text` is
 * no URL. For free(). */
MUST_USE char *postgres_url_without_password(struct slice text);

/* As swap_prepare(), for a login to a server that `verdict` allows. */
MUST_USE struct swap_plan postgres_password_plan(const struct keyring *keyring,
                                                 const struct verdict *verdict,
                                                 const struct endpoint *endpoint,
                                                 const struct session_values *session,
                                                 const struct postgres_request *request);

/* Append the plan's password. False if `peer` may not have it. */
MUST_USE bool postgres_password_take(const struct swap_plan *plan, const struct verified_peer *peer,
                                     struct secret_text *password);
