/* Asking the host's own resolver, by way of the supervisor: the worker cannot load NSS modules.
 * Only a name that the tenant spells out is asked, since one under a wildcard is the workload's
 * choice, and would be sent to the search domains' servers or over the local network. */
#pragma once

#include "net/resolver.h"
#include "tenant/tenant.h"

/* Zeroed, it is closed. */
struct host_lookups {
    struct host_resolver host_resolver;
    const struct tenant *tenant;
    struct resolver *resolver;
    struct loop *loop;
    int monitor_fd;
    LIST_HEAD(, host_lookup) pending;
};

/* Have `resolver` use them. */
void host_lookups_open(struct host_lookups *lookups, const struct tenant *tenant,
                       struct resolver *resolver, struct loop *loop, int monitor_fd);
void host_lookups_close(struct host_lookups *lookups);
