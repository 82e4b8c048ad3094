/* The cause and the fix of a call on a file that the view made fail, where the kernel gives the
 * workload only "Read-only file system" or "Device or resource busy". */
#pragma once

#include "run/file_plan.h"

/* Each returns one line, for free(); or NULL if no grant would help. */
MUST_USE char *file_hint_beside_project(const struct file_plan *files, const char *path);
MUST_USE char *file_hint_read_only(const struct file_plan *files, const char *path);
MUST_USE char *file_hint_mount_point(const struct file_plan *files, const char *path);

/* Name what the command went without, if that may be why it ended with `status`. */
void file_hints_report(const struct file_plan *files, int status);
