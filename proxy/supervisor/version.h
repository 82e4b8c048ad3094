/* What one load of a unit (units.h) gave: the bytes that a worker is sent, or an error. It is a
 * value that never changes, and counts its references, since jobs on other threads borrow it. Only
 * the loop takes or drops a reference. */
#pragma once

#include "audit/settings.h"
#include "tenant/tenant.h"

struct version {
    struct inputs inputs;
    char *error; /* NULL if the load succeeded */
    struct buf for_worker;
    struct strings reserved_names; /* see reserved_names.h */

    /* Of a tenant. */
    char *name, *hash; /* of its policy; the name may be NULL */
    struct buf for_minting;
    struct audit_settings audit;
    uint64_t generation;     /* unique in this process, from when it is accepted */
    struct tenant *unpacked; /* the disk thread's own: see version_tenant() */

    size_t references;
};

/* It has one reference. */
MUST_USE struct version *version_new(void);
void version_set_tenant(struct version *version, const struct tenant *tenant);

/* Whether they differ in nothing but their inputs. */
bool version_is_same(const struct version *a, const struct version *b);

/* For the way from a child that loads to the supervisor. The second gives NULL if it is damaged. */
void version_pack(struct buf *out, const struct version *version);
MUST_USE struct version *version_unpack(struct slice packed);

/* On the disk thread: the tenant, with its minting keys. It is unpacked when it is first needed. */
MUST_USE struct tenant *version_tenant(struct version *version, struct error *error);

/* Both take NULL. `*version` is left NULL. */
struct version *version_hold(struct version *version);
void version_release(struct version **version);
