/* Which SRV and TXT records the workload may have looked up. They are those of a name that the
 * policy spells out under tcp://, so the workload has no part of a question to fill with data.
 * Pure.
 */
#pragma once

#include "policy/policy.h"

bool dns_records_allow_txt(const struct policy *policy, const struct hostname *name);

/* `_SERVICE._tcp.NAME`, where the service is the usual one for a port that is listed for NAME, or
 * is MongoDB's, whose servers use any. Or else the whole name is listed. */
bool dns_records_allow_srv(const struct policy *policy, const struct hostname *name);

/* Append the argument of an --allow that would permit that SRV lookup. */
void dns_records_add_srv_hint(struct buf *out, const struct hostname *name);
