/* What makes unmodified clients trust an authority: files to put in place, and variables. */
#pragma once

#include "base/mem.h"
#include "ca/authority.h"

/* A file in the folder, for `node --require`. No variable names it, since a preloaded module stops
 * some programs that were built with pkg, and those under Node's permission model. */
#define TRUST_NODE_PRELOAD "node-ca.cjs"

struct trust_file {
    char *path;
    struct slice content;
};

struct trust {
    VEC(struct trust_file) files; /* in `folder`, and among or in place of the system's own */
    struct strings variables;     /* NAME=value */
    struct slice nss_database;    /* for the home; empty if the CA does not fit in one */
    VEC(struct buf) contents;     /* the bytes that `files` point into */
};

/* Where distributions keep their bundle of roots. NULL ends the list. */
extern const char *const trust_bundle_paths[];

/* The system's roots plus `authority`, in every form that clients look for. */
MUST_USE bool trust_build(const struct authority *authority, const char *folder,
                          struct trust *trust, struct error *error);

/* The same, for a system whose files are under `root`. Their paths keep that prefix. */
MUST_USE bool trust_build_under(const char *root, const struct authority *authority,
                                const char *folder, struct trust *trust, struct error *error);

/* For a system whose own files cannot be covered: only the files in `folder`, and the variables
 * that lead clients there. */
MUST_USE bool trust_build_portable(const struct authority *authority, const char *folder,
                                   struct trust *trust, struct error *error);
void trust_list_portable_variables(const char *folder, struct strings *variables);

void trust_add_pem(struct buf *out, X509 *certificate);
void trust_add_roots(struct buf *out, const struct authority *authority);

void trust_free(struct trust *trust);
