/* A random symmetric key, kept in a file as hex digits. */
#pragma once

#include "base/inputs.h"

struct keyfile {
    char hex[64];
};

struct keyfile_digest {
    char bytes[32];
};

/* Make the file and its folder, unless it exists. */
MUST_USE bool keyfile_create(const char *path, struct error *error);

/* Read the key with which the text begins. */
MUST_USE bool keyfile_parse(struct slice text, struct keyfile *key);

/* `inputs` may be NULL. */
MUST_USE bool keyfile_read(struct inputs *inputs, const char *path, struct keyfile *key,
                           struct error *error);
void keyfile_wipe(struct keyfile *key);

/* HMAC-SHA256. */
struct keyfile_digest keyfile_sign(const struct keyfile *key, struct slice message);
