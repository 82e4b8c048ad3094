/* The file `revoked` in the identity folder, which a person writes. It is loaded with the tokens'
 * key. For what `keymoat revoke` stores, see revocations.h. */
#pragma once

#include "auth/client_info.h"
#include "base/inputs.h"

#define REVOKED_FILE "revoked"

/* Zeroed, it is empty. */
struct revoked_file {
    struct strings ids, clients; /* sorted */
};

/* One that is absent is empty. */
MUST_USE bool revoked_file_read(struct revoked_file *revoked, const char *path,
                                struct inputs *inputs, struct error *error);
bool revoked_file_covers(const struct revoked_file *revoked, const struct client_info *caller);

void revoked_file_pack(struct buf *out, const struct revoked_file *revoked);
void revoked_file_unpack(struct unpacker *in, struct revoked_file *revoked);
void revoked_file_clear(struct revoked_file *revoked);
