/* What the commands that read logs have in common. */
#pragma once

#include "audit/verify.h"
#include "cli/command.h"
#include "logs/reader.h"

/* The operands in order, or else the latest run's log. Says what went wrong. */
MUST_USE bool logs_find(const struct arguments *arguments, struct strings *files);

/* reader_run(), which says what went wrong. */
MUST_USE enum reading logs_read(const struct reader *reader, struct error *error);

/* Warn if the run has files after this one. */
void logs_mention_later_files(const char *path);

/* Have the verifier trust each --key. */
MUST_USE bool logs_trust_keys(const struct arguments *arguments, struct audit_verifier *verifier,
                              struct error *error);
