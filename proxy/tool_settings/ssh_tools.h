/* Running OpenSSH's programs outside, with nothing that the workload could have chosen. */
#pragma once

#include "files/view_builder.h"
#include "registry/tool_config.h"
#include "ssh/signer.h"

/* Add what this run can write; and the project, since a run at its top could write all of that. */
void ssh_tools_list_writable(const struct view_builder *builder, struct strings *writable);

/* The program's path, for free(); or NULL. */
MUST_USE char *ssh_tools_find(const struct tool_config *tools, const char *name);

/* Give `signer` its variables, its ssh-agent and its ssh-add. */
void ssh_tools_equip(const struct tool_config *tools, struct signer *signer);

/* Append the public key that the file `path` with `suffix` holds, if it does. */
bool ssh_tools_read_key(struct buf *key, const char *path, const char *suffix);

/* Whether `path`, which may be NULL, is among the real paths that are granted by name. */
bool ssh_tools_is_granted(const struct strings *granted, const char *path);
