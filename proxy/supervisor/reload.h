/* Loading a server's units again when their files change. A thread looks at the files, a child
 * loads the units that are due, and the loop only takes the results. The units that
 * wait behind a slow one are handed to another child. */
#pragma once

#include "supervisor/unit_load.h"

struct supervisor;
struct reload;

/* Borrows everything. `export_folder` is NULL, or is rewritten when the first tenant reloads. */
MUST_USE struct reload *reload_open(struct supervisor *supervisor, const struct unit_source *source,
                                    const char *export_folder, struct error *error);

/* For SIGHUP: load every unit again. */
void reload_all(struct reload *reload);

/* Say, count and record that what is in force stays. `unit` may be NULL. */
void reload_report_failure(struct supervisor *supervisor, const struct unit *unit,
                           const char *problem);

/* Say and record that a tenant has left --policy-dir. */
void reload_report_removal(struct supervisor *supervisor, const char *name);

/* Loads that are under way are given up. Takes NULL. */
void reload_close(struct reload *reload);
