/* The token that a client shows to its gateway. If it came from a file, whoever issued it may put a
 * newer one there at any time. A worker can open no file, so its supervisor keeps a copy current.
 */
#pragma once

#include "creds/secret.h"

#define TOKEN_VARIABLE "KEYMOAT_TOKEN"

/* Zeroed, there is none. */
struct remote_token {
    struct secret_text text;
    char *path;    /* of a file that can be read again; or NULL. A link in it may be replaced */
    bool has_copy; /* `copy` is open */
    int copy;      /* a file in memory: the token, and a line feed */
};

/* From `file`, or if that is NULL from the variable, which may be unset. Every variable that holds
 * the token is taken out of the environment. */
MUST_USE bool remote_token_read(struct remote_token *token, const char *file, struct error *error);

static inline bool remote_token_is_renewable(const struct remote_token *token)
{
    return token->path || token->has_copy;
}

/* Put the newest token in `latest`. If none can be read now, that keeps what it has. */
void remote_token_refresh(const struct remote_token *token, struct secret_text *latest);

/* For a supervisor: make the copy, and bring it up to date. Harmless if there is no file. */
MUST_USE bool remote_token_open_copy(struct remote_token *token, struct error *error);
void remote_token_update_copy(const struct remote_token *token);
void remote_token_close_copy(struct remote_token *token);

void remote_token_free(struct remote_token *token);
