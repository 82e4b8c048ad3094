/* Whose request a record is about. */
#pragma once

#include "json/writer.h"

/* Any of it may be empty. */
struct audit_caller {
    const char *policy, *client, *token, *peer;
    struct slice session; /* KEY=VALUE and a newline, for each */
};

/* Write its members. It may be NULL. */
void audit_caller_write(struct json_writer *json, const struct audit_caller *caller);
