/* mise's TOML files, less all that may hold a secret. Pure. */
#pragma once

#include "base/buf.h"

/* Append the tools and the settings of the file `name`. True if it has variables, which are left
 * out. A file that does not parse gives one that does not either, so that mise stops as outside. */
bool mise_settings_pick(struct buf *out, const char *name, struct slice text);
