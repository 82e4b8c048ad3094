/* Picking the safety settings, such as ignore-scripts, out of a settings file of npm, pnpm or Yarn.
 * None of them holds a secret. Pure. */
#pragma once

#include "base/buf.h"

enum npm_format {
    NPM_INI,    /* .npmrc, and pnpm's rc */
    NPM_YARNRC, /* Yarn 1 */
    NPM_YAML,   /* later Yarns and pnpms */
};

/* In any of its spellings: ignore-scripts, IGNORE_SCRIPTS or ignoreScripts. */
bool npm_safety_is_key(struct slice key);

/* Append those settings as they were written, without comments. `text` has only '\n' for line
 * ends. */
void npm_safety_pick(struct buf *out, struct slice text, enum npm_format format);
