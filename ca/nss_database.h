/* NSS's cert9.db. It is the only store in which Chromium's headless shell looks for added roots. */
#pragma once

#include <openssl/types.h>

#include "base/buf.h"

/* Append a database that trusts `root` for servers. False if that is too large for one. */
MUST_USE bool nss_database_write(struct buf *out, X509 *root);
