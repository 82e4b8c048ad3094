/* A run's baseline is its held files as the user has accepted them. */
#pragma once

#include "project/store.h"

/* Fill in `run->named`: its policies, and what git's settings and held links lead to. */
void baseline_find_named(struct record *run, const struct file_list *files);

/* The held files that there are now. `files` is a scan of the run's areas. */
struct file_list baseline_list(const struct record *run, const struct file_list *files);

/* Where another run is under way, what is there now may be its workload's. So take its baseline. */
void baseline_inherit(struct record *run, struct store *store, const struct running *other);

/* Tell the runs that guard `file` that it is now accepted. Its content is in `store`. */
void baseline_announce(struct store *store, struct runnings *runnings, const struct file *file);

/* Likewise for a plain file that the user has written or reviewed, whose `content` is at hand; or
 * that the user has removed, if `content` is NULL. */
void baseline_announce_content(struct store *store, const char *path, const struct buf *content);

/* Whether a run that is under way could write `path`, and began with something else there than
 * `content`, which is NULL for no file. */
bool baseline_has_pending(const char *state_folder, const char *path, const struct buf *content);

/* False if a run that is under way has changed one of these policies, or may have since
 * `loaded_ns`. */
MUST_USE bool baseline_has_policies(const char *state_folder, const struct strings *paths,
                                    uint64_t loaded_ns, struct error *error);
