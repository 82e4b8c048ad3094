/* Showing a program, or a folder of them, with as much of its installation as it needs. */
#pragma once

#include "files/view_builder.h"

struct toolchain_search {
    struct view_builder *builder;
    struct strings *secrets;
    struct strings prefixes;     /* the system's, that have been searched for secrets */
    struct strings broken_links; /* programs and their folders that may lead nowhere inside */
};

/* Show `name` in `folder`, and nothing beside it. */
void toolchain_show(struct toolchain_search *search, const char *folder, const char *name);

/* Show a program with its interpreter; and a folder on PATH with what its links lead to. */
void toolchain_show_program(struct toolchain_search *search, const char *path);
void toolchain_show_folder(struct toolchain_search *search, const char *folder);

/* Once all is shown, tell the user of a grant that is missing. The first says whether it did. */
bool toolchain_warn_if_broken(struct toolchain_search *search, const char *path);
void toolchain_warn_if_withheld(const struct toolchain_search *search, const char *command);
