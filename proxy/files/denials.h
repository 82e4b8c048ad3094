/* `fs.deny` and --deny. */
#pragma once

#include "files/view_builder.h"
#include "policy/fs.h"
#include "policy/glob.h"
#include "project/project.h"

struct denials {
    struct denial {
        char *folder;     /* the part before any wildcard, with no link in it */
        struct glob rest; /* empty if there is no wildcard */
        size_t levels;    /* that it can reach below the folder */
    } * items;
    size_t count;
};

/* Hide all that the rules match now. Free `denials` whether or not this succeeds. */
MUST_USE bool denials_apply(struct denials *denials, struct view_builder *builder,
                            const struct project *project, const struct fs_rules *rules,
                            struct error *error);

/* `path` has no link before its last part. */
bool denials_match(const struct denials *denials, const char *path);
/* The same, or a folder above it. */
bool denials_cover(const struct denials *denials, const char *path);

void denials_free(struct denials *denials);
