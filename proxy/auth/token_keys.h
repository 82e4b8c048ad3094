/* The file token.key: a key on each line. The first signs, and a token under any of them is good,
 * so that one key can follow another with no session lost. */
#pragma once

#include "base/bounds.h"
#include "base/keyfile.h"

struct token_keys {
    struct keyfile items[TOKEN_KEYS_MAX];
    size_t count;
};

/* It gives at least one. `inputs` may be NULL. */
MUST_USE bool token_keys_read(struct inputs *inputs, const char *path, struct token_keys *keys,
                              struct error *error);
void token_keys_wipe(struct token_keys *keys);
