/* Reading a document by tables of keys. A new key is a row, and perhaps a small reader. */
#pragma once

#include "config/loader.h"

/* Store `node` in `target`, or set the loader's error. */
typedef bool node_reader(struct loader *loader, const struct node *node, void *target);

enum {
    KEY_TEXT = 1 << 0, /* the reader is given only text */
    KEY_LIST = 1 << 1, /* it is given each item; one value is a list of one, and null of none */
    KEY_REQUIRED = 1 << 2,
    KEY_FIRST = 1 << 3, /* it says which keys may follow, so it is read before they are checked */
    KEY_COMPILED = 1 << 4, /* schema_read() passes over it, and keys_read_rules() reads it */
    KEY_LAST = 1 << 5, /* with KEY_COMPILED: keys_read_last_rules() does, once all services exist */

    /* See confinement.h. */
    KEY_TENANT = 1 << 8,   /* it names nothing of this machine's, so any tenant may say it */
    KEY_NARROWS = 1 << 9,  /* in a service: it can only add a restriction */
    KEY_REACHES = 1 << 10, /* in a service: it adds to where the credentials and the route go */
};

struct key {
    const char *name; /* NULL ends a table */
    node_reader *read;
    size_t offset; /* of the reader's target in the object */
    unsigned flags;
};

/* Read a mapping into `object`, in the order of `keys`. `what` names it in messages. */
MUST_USE bool schema_read(struct loader *loader, const struct node *node, const char *what,
                          const struct key *keys, void *object);

/* Read `node` as the value of that one key. */
MUST_USE bool schema_read_value(struct loader *loader, const struct node *node,
                                const struct key *key, void *object);

/* A mapping's value for that key, or NULL. */
const struct node *schema_find(const struct node *map, const char *name);

/* Whether `node`, which may be NULL, is one of the words for true. */
bool schema_is_true(const struct node *node);

/* Set the loader's error at `node`, and return false. */
#define schema_fail(loader, node, ...) \
    source_location_error((node)->place, (loader)->error, __VA_ARGS__)

/* For KEY_TEXT: into a `char *` and into a `bool`. */
node_reader schema_read_string, schema_read_bool;

/* The readers that one keys_*.c file offers to another. */
node_reader keys_read_settings;       /* of a whole document and its includes, into a config */
node_reader keys_read_rules;          /* of a whole document, into a struct policy */
node_reader keys_read_last_rules;     /* likewise */
node_reader keys_read_limits;         /* into the loader's sandbox settings */
node_reader keys_read_audit;          /* into a struct audit_settings */
node_reader keys_read_admit;          /* into a struct admit_entries */
node_reader keys_read_services;       /* into the loader's drafts */
node_reader keys_read_secrets;        /* into the loader's secrets */
node_reader keys_read_session;        /* into a struct session_rules */
node_reader keys_read_session_values; /* into a struct session_values */
node_reader keys_read_credential;     /* into a struct service */
node_reader keys_read_places;         /* into a struct draft */
node_reader keys_read_env;            /* into a struct variable_rules */
node_reader keys_read_fs;             /* into a struct fs_policy */
node_reader keys_read_sandbox;        /* into a struct fs_policy */
node_reader keys_read_home_file;      /* into the loader's sandbox settings */
node_reader keys_read_user_files;     /* the same */
node_reader keys_read_agent;          /* into a struct agents */
node_reader keys_read_ssh;            /* into a struct ssh_hosts */
node_reader keys_read_ca_file;        /* into a struct strings */
node_reader keys_read_address_range;  /* into a struct address_ranges */
node_reader keys_read_source;         /* into a struct credential */
node_reader keys_read_connect_to;     /* into a struct route */
node_reader keys_read_lfs;            /* into a struct draft */
node_reader keys_read_allow_option;   /* the text of an --allow, into the loader's drafts */
node_reader keys_read_restriction;    /* into a struct rules */

/* Into the content rules of a struct draft. */
node_reader keys_read_git, keys_read_graphql, keys_read_mcp, keys_read_json, keys_read_scan,
    keys_read_body_limit;
node_reader keys_read_forge;

/* Into the policy's proxy settings. */
node_reader keys_read_proxy, keys_read_proxy_password, keys_read_proxy_resolves, keys_read_no_proxy;

/* The further keys that a credential of this type takes, or NULL. */
const struct key *keys_of_issuer(enum credential_type type);

/* Check a credential of `type: aws` that has been read from `node`, and fill in its defaults. */
MUST_USE bool keys_finish_aws(struct loader *loader, const struct node *node,
                              struct credential *credential);
MUST_USE bool keys_read_postgres_name(struct loader *loader, const struct node *node, void *target);
MUST_USE bool keys_finish_postgres(struct loader *loader, const struct node *node,
                                   struct credential *credential);

/* Once all is read: check that `admit` is in no named policy. */
MUST_USE bool keys_check_admit_place(struct loader *loader);

/* Take from the top of a document the keys that ADMIT_ALONE passes over. */
void keys_keep_admit(struct node *root);

/* Letters, digits and underscores, with no digit first. */
bool keys_is_variable_name(struct slice text);
