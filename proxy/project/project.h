/* A project is the git repository that holds the working folder, with its worktrees; or else that
 * folder. It is known by its folder's inode, which a rename keeps and the workload cannot change.
 */
#pragma once

#include "base/error.h"

struct folder_id {
    char text[24 + 1];
};

/* False if `path` is no folder. */
MUST_USE bool folder_identify(const char *path, struct folder_id *id);

struct project {
    char *cwd;
    char *top; /* of the worktree that holds it; or the working folder itself */
    struct folder_id top_id;
    char *git_folder; /* of that worktree; or NULL */
    char *repository; /* the git folder that all worktrees share; or NULL */
    char *store;      /* STATE/projects/ID, which all worktrees share */
};

/* The file of a store that says where its project was last seen. */
#define PROJECT_PATH_FILE "path"

/* Whether `folder` is the user's home, or above it. */
bool project_holds_home(const char *folder);

/* Find the working folder's project. Nothing is written. Free it whether or not this succeeds. */
MUST_USE bool project_find(struct project *project, const char *state_folder, struct error *error);

/* The same for another folder than the working one. */
MUST_USE bool project_find_at(struct project *project, const char *state_folder, const char *folder,
                              struct error *error);

/* The folder that the project is known by: for a linked worktree, the main one. For free(). */
MUST_USE char *project_main_folder(const struct project *project);

/* Create its store if there is none, and note where the project is now. */
MUST_USE bool project_register(struct project *project, struct error *error);

/* Call round a run, so that a repository which it makes in a subfolder is no new project. */
MUST_USE bool project_enter(const struct project *project, struct error *error);
void project_leave(const struct project *project);

void project_free(struct project *project);
