/* NSS's cert9.db. It is the only store in which Chromium's headless shell looks for added roots. */
#pragma once

#include <openssl/x509.h>

#include "base/buf.h"

/* Append a database that trusts `roots` for servers, or as many of them as fit in its one page.
 * False if the first does not. */
MUST_USE bool nss_database_write(struct buf *out, const STACK_OF(X509) *roots);
