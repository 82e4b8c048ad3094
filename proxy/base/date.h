/* Comparing dates, and reading them as other programs write them. */
#pragma once

#include <time.h>

#include "base/slice.h"

static inline bool date_is_before(struct timespec a, struct timespec b)
{
    return a.tv_sec != b.tv_sec ? a.tv_sec < b.tv_sec : a.tv_nsec < b.tv_nsec;
}

/* RFC 3339, such as 2030-01-02T03:04:05.678+01:00. Fractions of a second are dropped. */
MUST_USE bool date_parse(struct slice text, time_t *when);

/* RFC 9110 section 5.6.7, in its preferred form: Sun, 06 Nov 1994 08:49:37 GMT. */
MUST_USE bool date_parse_http(struct slice text, time_t *when);
