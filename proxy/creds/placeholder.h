/* What the workload holds in place of a secret. It depends only on a key and the variable's name,
 * so it is the same in every run, and says nothing of the secret but, for a preset's, its kind. */
#pragma once

#include "base/keyfile.h"

/* Load placeholder.key from `folder`, creating both on first use. */
MUST_USE bool placeholder_key_open(const char *folder, struct inputs *inputs, struct keyfile *key,
                                   struct error *error);

struct binding;
struct credential;
struct keyring;

/* The credential's form, or NULL, for free(). If a preset has that credential, the form starts as
 * the real token does, since some clients treat each of a vendor's kinds of token differently. */
MUST_USE char *placeholder_form(const struct keyring *keyring, const struct binding *binding);

/* `form` with 32 hex digits for each {random}; NULL is the default form. For free(). */
MUST_USE char *placeholder_derive(const struct keyfile *key, const char *variable,
                                  const char *form);

/* One that follows from the credential alone, so that a manifest can hold it. For free(). */
MUST_USE char *placeholder_fixed(const struct credential *credential);
