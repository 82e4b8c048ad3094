/* A project's keymoat.yaml and the files that it includes, in memory. A load takes them from here
 * and never from the disk, so what it obeys is exactly what was compared with the trusted version.
 * Pure. */
#pragma once

#include <sys/types.h>

#include "base/buf.h"
#include "base/mem.h"

#define PROJECT_POLICY_NAME "keymoat.yaml"

struct project_file {
    char *name; /* relative to the folder, with no dots in place of a part */
    struct buf content;
    dev_t device; /* These two tell whether -p has named the same file. */
    ino_t inode;
};

/* Zeroed, it is empty. */
struct project_files {
    char *folder;
    struct project_file *items; /* PROJECT_POLICY_NAME comes first */
    size_t count;
};

struct project_file *project_files_find(const struct project_files *files, const char *name);

/* The name of what the file `includer` means by the path `included`, for free(); or NULL if that
 * leads out of the folder. */
MUST_USE char *project_files_resolve(const char *includer, const char *included);

void project_files_free(struct project_files *files);
#define AUTO_PROJECT_FILES CLEANUP(project_files_free)
