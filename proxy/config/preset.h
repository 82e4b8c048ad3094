/* The policies that are built into the program. policies/embed.sh writes their table. */
#pragma once

#include "config/document.h"

struct preset {
    const char *name; /* NULL ends the table */
    struct slice text;
};

extern const struct preset presets[];

/* Each returns NULL if there is none. */
const struct preset *preset_find(const char *name);
const char *preset_nearest(const char *name);

struct parsed_preset {
    char *label; /* for its places: "preset NAME" */
    struct document tree;
};

/* Thousands of tenants may include one preset, so it is parsed once, and lasts with the process. */
const struct parsed_preset *preset_parse(const struct preset *preset);

/* Whether it is for one agent, such as Codex. */
bool preset_is_agent(const struct preset *preset);

/* What it is for: the comment on its first line. */
struct slice preset_summary(const struct preset *preset);
