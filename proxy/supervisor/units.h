/* A unit is what loads, fails and reloads alone: one tenant, the tokens' key with the revoked list,
 * the gateway's certificate, or the CA. This is the supervisor's table of them, which says what is
 * to be in force. worker_process.c brings each worker into line with it. */
#pragma once

#include "supervisor/version.h"

enum unit_kind {
    UNIT_TENANT,
    UNIT_TOKENS,
    UNIT_ADMIT,
    UNIT_CERTIFICATE,
    UNIT_CA,       /* it is only watched: a change is refused */
    UNIT_SETTINGS, /* what all tenants share, where no -p file is one; no worker is sent it */
    UNIT_VACANT,   /* the place of a tenant that has left --policy-dir */
};

struct unit {
    enum unit_kind kind;
    char *file;        /* a named tenant's own; or NULL */
    bool is_confined;  /* that file is in --policy-dir, and gives it its name */
    char *stated_name; /* the name that its policy had when that was last known; or NULL */
    struct strings served_names; /* every name that it has had since the start */

    struct version *latest;    /* the last load, which may have failed */
    struct version *good;      /* the last that succeeded; NULL if none has */
    struct version *installed; /* what the worker has been sent; or NULL */
    bool is_unannounced;       /* `good` came by a reload, which no worker has acknowledged yet */

    /* For reload.c. */
    enum unit_due {
        DUE_NOT,
        DUE_RETRY,  /* its last load failed some time ago */
        DUE_CHANGE, /* a file has changed */
        DUE_SIGNAL, /* there was a SIGHUP */
    } due;
    bool is_loading;
    unsigned handovers; /* from one child to another, since it was last loaded */
    uint64_t seen;      /* a hash of its files' stamps, at the last look */
    uint64_t retry_us;
    bool was_missing; /* from --policy-dir, at the last look */
};

/* Zeroed, it is empty. Once the loop has started, units never move, so more can be added only if
 * there is room. */
struct units {
    struct unit *items; /* in the order in which a worker is sent them */
    size_t count, capacity;
    bool has_folder;              /* there is a --policy-dir */
    bool are_chosen_by_name;      /* clients have tokens, which name their tenant */
    struct strings dropped_names; /* that the worker has a tenant of, and must not */
    uint64_t generations;

    /* It gives the server its settings. It is the first tenant's last good version, or until there
     * is one, a load of only what all tenants share. */
    struct version *server_settings;
};

struct unit *units_add(struct units *units, enum unit_kind kind, const char *file);

/* Make room for this many more. */
void units_reserve(struct units *units, size_t more);

/* Add a tenant of --policy-dir, which has yet to load. It takes the first vacant place from
 * `*place` on. NULL if there is no room. */
struct unit *units_add_confined(struct units *units, size_t *place, const char *folder,
                                const char *name);

/* Its place stays taken for as long as it `is_loading`. */
void units_remove(struct units *units, struct unit *unit);

/* Take `version` as the outcome of the unit's load. A tenant that loaded may still fail here, for a
 * name that is another's. False if it has failed. A version that is just like the one in force
 * changes nothing, except that `renews` has a tenant put again, to mint its secrets afresh. */
bool units_accept(struct units *units, struct unit *unit, struct version *version, bool renews);

/* A tenant that fails to load keeps its last good version, but only until another has loaded with
 * a change to a file that they share: that change may be a `deny`, or a withdrawn credential. Drop
 * one such tenant, and return it; or NULL. Call this after `accepted` has been. */
struct unit *units_drop_outdated(struct units *units, struct unit *accepted);

/* Whether it gives the server its settings. No tenant of --policy-dir does. */
bool units_is_first_tenant(const struct units *units, const struct unit *unit);

/* Whether there is one, and can be no other. */
bool units_have_one_tenant(const struct units *units);

/* The name under which a worker keeps the tenant. */
const char *units_name_of(const struct units *units, const struct version *tenant);

/* The installed tenant of that generation, or NULL. */
struct version *units_find_installed(const struct units *units, uint64_t generation);

/* No job may be pending. */
void units_free(struct units *units);
