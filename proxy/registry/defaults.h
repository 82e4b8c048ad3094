/* Public registries for a machine that has no package tools to ask, such as keymoat's image. They
 * are in the file that KEYMOAT_REGISTRIES names, each on a line: `PRESET URL`. Any tenant may learn
 * of them, so none has a password. */
#pragma once

#include "registry/scan.h"

/* Put those of the scan's preset in its `defaults`. */
MUST_USE bool registry_defaults_read(struct registry_scan *scan);
