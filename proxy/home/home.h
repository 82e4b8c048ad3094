/* The private home: a folder that the workload has in place of the user's. A project keeps its
 * homes in its store:
 *
 *     homes/AGENT          for runs with that agent's preset; several agents are joined by '+'
 *     homes/default        for runs with none
 *     homes/NAME           for --home NAME
 *     homes/unclaimed@ID   the older home of the working folder ID, until an agent runs there
 *     homes/AGENT@ID       the same afterwards, if the agent had a home in the project already
 *
 * An older home is one that an earlier version made, in STATE/homes, for a working folder's path.
 */
#pragma once

#include "base/mem.h"
#include "project/project.h"

/* In a project's store, and for older homes in the state folder. */
#define HOMES_FOLDER "homes"

/* In a project's store: for each home, a folder of what keymoat remembers about its files. */
#define HOME_RECORDS_FOLDER "home-records"

struct home {
    char *folder;  /* on the host */
    char *path;    /* inside */
    char *records; /* on the host; it may not exist yet */
    int fd;        /* while it is open, the home is in use */
};

struct home_choice {
    const char *state_folder;
    const struct project *project; /* registered */
    const char *name;              /* from --home; or NULL */
    const struct strings *agents;
};

/* Find or make the home. `path` is left to the caller. Free it either way. */
MUST_USE bool home_open(struct home *home, const struct home_choice *choice, struct error *error);
void home_free(struct home *home);

/* Make the folder of records, and wait for any other run to finish with it. Returns a descriptor,
 * which holds the lock until it is closed; or -1. */
MUST_USE int home_lock_records(const struct home *home, struct error *error);

/* Whether a run has the home at `folder` open. True too if that cannot be told. */
bool home_is_in_use(const char *folder);
