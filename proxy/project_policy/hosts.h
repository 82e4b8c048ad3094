/* The hosts and ports that a project's files name. Pure. `file` is for the lines' origins, and is
 * plain (draft.h). */
#pragma once

#include "base/error.h"
#include "project_policy/draft.h"

/* Servers in URLs and in pairs such as DB_HOST and DB_PORT. If `has_secrets`, as an example's file
 * does not, a key is paired with the URL whose name starts as its own does. */
void hosts_from_dotenv(struct policy_draft *draft, const char *file, struct slice text,
                       bool has_secrets);

/* The ports that its services publish on this machine. */
MUST_USE bool hosts_from_compose(struct policy_draft *draft, const char *file, struct slice text,
                                 struct error *error);

/* Where packages come from: the URLs on lines that start with one of the words in `keys`, which is
 * a list as for name_is_in(). */
void hosts_from_lock_file(struct policy_draft *draft, const char *file, struct slice text,
                          const char *keys);

/* Whether it is the usual port of a database or a message queue. */
bool hosts_is_database_port(uint16_t port);

/* `remote` is HOST/PATH. */
void hosts_from_remote(struct policy_draft *draft, struct slice remote);
