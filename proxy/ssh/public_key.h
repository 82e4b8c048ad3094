/* SSH public keys, each held as the bytes that go on the wire. Pure. */
#pragma once

#include "base/buf.h"

/* Append the key of a line `TYPE BASE64 [COMMENT]`, or of a private key in OpenSSH's format, which
 * has it in the clear. On failure nothing is appended. */
MUST_USE bool ssh_key_parse(struct buf *key, struct slice text);

/* Such as "ssh-ed25519". */
struct slice ssh_key_type(struct slice key);

/* Append `TYPE BASE64`; or `SHA256:…`, as `ssh-keygen -l` prints it. */
void ssh_key_format(struct buf *out, struct slice key);
void ssh_key_fingerprint(struct buf *out, struct slice key);

/* Whether `text` is a private key that takes a passphrase. */
bool ssh_key_has_passphrase(struct slice text);
