/* What a policy says of keymoat as a whole. A gateway with several tenants goes by the first. */
#pragma once

#include "audit/settings.h"
#include "base/address.h"
#include "policy/admit_entry.h"

struct server_settings {
    struct audit_settings audit;
    struct address_range dns_pool; /* the addresses that the workload's DNS gives to names */
    struct admit_entries admit;
};

static inline void server_settings_free(struct server_settings *settings)
{
    FOR_EACH (anchor, settings->audit.anchors)
        free(anchor->path);
    free(settings->audit.anchors.items);
    admit_entries_free(&settings->admit);
}
