/* Telling of the user's variables and files that the workload goes without. */
#pragma once

#include "files/view_builder.h"

/* For the workload, in its file of denials. */
void omissions_post(const struct view_builder *builder, int denials);

/* For the user, those that may be why the command ended with `status`. */
void omissions_report(const struct view_builder *builder, int status);
