/* The files that a run finds in its private home, which other runs may be using too.
 *
 * A file that is `once` is a plain file there. For any other, the home has a link into
 * SANDBOX_HOME_FILES, where each run has its own text. A file that was in the link's place is kept,
 * with HOME_FILE_OWN_SUFFIX added to its name. In a run that has no text of its own for that name,
 * the link leads on to the file that was kept. */
#pragma once

#include "creds/keyring.h"
#include "home/home.h"
#include "policy/sandbox_settings.h"
#include "sandbox/sandbox.h"

#define HOME_FILE_OWN_SUFFIX ".own"

/* In a project's store: an entry for each name that has been a link in any of its homes. */
#define HOME_LINKS_FOLDER "seeded"

struct initial_files {
    struct initial_file {
        char *name;   /* in the home */
        char *inside; /* in SANDBOX_HOME_FILES */
        struct buf text;
        bool once;
    } * items;
    size_t count;
    VEC(struct other_file {
        char *path; /* inside */
        struct buf text;
    })
    others; /* that are not in the home */
};

/* A home file that names an optional credential which is absent adds no text. */
void initial_files_add_policy(struct initial_files *home_files,
                              const struct sandbox_settings *settings,
                              const struct keyring *keyring);

/* The text that this run has for `name`, or NULL; and the same, but started if there is none. */
struct buf *initial_files_find(const struct initial_files *home_files, const char *name);
struct buf *initial_files_start(struct initial_files *home_files, const char *name);

/* Give a home that lacks `name` a lasting file, unless the run has a text for it. */
void initial_files_offer(struct initial_files *home_files, const char *name, struct slice text);

/* Start a file outside the home: a writable one where `view` shows nothing of the host's; and a
 * read-only one in a folder of the host's, in the place of any that is there. */
struct buf *initial_files_start_elsewhere(struct initial_files *home_files, struct view *view,
                                          const char *path);
struct buf *initial_files_start_in_system(struct initial_files *home_files, const char *path);

/* Write the home's files and links, and add to `view` the links that lead back. */
MUST_USE bool initial_files_write(const struct initial_files *home_files, const struct home *home,
                                  const char *store, struct view *view, struct error *error);

/* The name, for free(), of the lasting file that a run finds at `name` if it has no text for it. */
MUST_USE char *initial_files_lasting_name(const struct home *home, const char *name);

void initial_files_add_to_plan(const struct initial_files *home_files, struct sandbox_plan *plan);
void initial_files_free(struct initial_files *home_files);
