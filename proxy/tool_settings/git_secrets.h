/* Recognising secrets in the user's git settings, and in the scripts that they name. Pure, and a
 * heuristic. */
#pragma once

#include "base/buf.h"

/* What ends a word in a shell's command, near enough to find the paths and URLs in one. */
#define GIT_WORD_SEPARATORS " \t\n\"'!;|&()<>`"

/* Whether a script or a template spells a secret out. */
bool git_text_holds_secret(struct slice text);

/* The same for a command. A filter that encrypts may have its password in any option. */
bool git_command_holds_secret(const char *command, bool is_filter);

/* Append `value` without any token in it. False if the whole setting must go. */
MUST_USE bool git_setting_without_secret(struct buf *out, const char *key, struct slice value);
