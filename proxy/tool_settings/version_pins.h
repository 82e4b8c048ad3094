/* The files that choose a tool's version and lie outside the project: in the folders above it, in
 * the home, and among the user's settings. Without them another version would run, with no word. */
#pragma once

#include "files/denials.h"
#include "home/initial_files.h"
#include "project/project.h"

struct version_pins {
    struct view_builder *builder;
    const struct denials *denials;
    const struct project *project;
    const char *checkout; /* the copy that stands for the rest of the project; or NULL */
    struct initial_files *home_files;
    struct strings *variables;
};

/* Give the workload a copy of each, with nothing in it but what chooses versions. One in the
 * rest of the checkout is only named, if the workload would miss it. */
void version_pins_add(const struct version_pins *pins);
