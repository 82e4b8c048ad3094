/* Adding and removing tenants as their files come to --policy-dir and leave it. */
#pragma once

#include "supervisor/file_watch.h"

struct supervisor;

/* Zeroed, it can be closed. */
struct tenant_watch {
    struct strings misnamed; /* the files that have been warned of */
    uint64_t listing_hash;   /* at the last look; 0 while the units are not yet in line with it */
    bool has_complained;
};

void tenant_watch_open(struct tenant_watch *tenants, const struct tenant_files *at_start);
void tenant_watch_close(struct tenant_watch *tenants);

/* Bring the supervisor's units into line with the listing that `watch` has just made. */
void tenant_watch_follow(struct tenant_watch *tenants, struct file_watch *watch,
                         struct supervisor *supervisor);
