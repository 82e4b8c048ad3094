/* A policy's rules, resolved: the documents that hold them, already parsed, with every include and
 * preset found, and with all else that decides what they mean. Making one takes files, variables
 * and programs (load.h). Compiling one takes nothing, so a confined worker can do it, and arrives
 * at the very rules that the supervisor judged. */
#pragma once

#include "base/pack.h"
#include "config/preset.h"
#include "policy/policy.h"

struct bundle_document {
    const char *label; /* one of the bundle's, or that of `preset` */
    char *path;        /* NULL for a preset */
    char *folder;      /* in which its relative paths start; NULL for a preset */
    bool is_included;  /* by another, and not named on the command line */
    bool is_alone;     /* it is all that the command line asks for */
    bool is_implicit;  /* see implicit.h */
    bool is_confined;  /* see confinement.h */
    struct document tree;
    const struct preset *preset; /* if `tree` is that one's own, which it borrows; or NULL */
};

/* Give the document the preset's label and tree. */
void bundle_document_borrow(struct bundle_document *document, const struct preset *preset);

/* What a package preset's service has beyond its document. */
struct bundle_registry {
    char *service;
    bool is_chosen;    /* by the user, and so perhaps on a private network */
    char *variable;    /* for the placeholder of its token; NULL if it has no token */
    char *placeholder; /* its form; NULL for the usual one */
    char *setting;     /* where the token was found, for messages */
    char *token;       /* never packed */
};

/* Zeroed, it is empty. */
struct bundle {
    VEC(struct bundle_document) documents; /* each after those that it includes */
    VEC(struct bundle_registry) registries;
    struct strings labels;          /* the names of documents, which source locations point to */
    struct strings secrets, allows; /* --secret and --allow */
    struct strings repositories;    /* HOST/OWNER/REPO, for `forge` rules */
    struct strings pushes;          /* --push, with each ref in full */
    struct strings ssh_tunnels;     /* tcp://HOST:PORT, for `ssh.hosts` */
    struct strings session_keys;    /* those that the policy refers to */
    bool learns, asks;              /* --learn and --ask */
    bool is_live;
    char *home, *real_home, *real_cwd; /* each NULL if there is none */

    /* For a tenant of --policy-dir. With no --secrets-dir, the folders are NULL. */
    bool has_tenant;
    char *secrets_folder, *real_secrets_folder;
};

/* Only the keys that a worker needs are packed, and of a preset only its name. */
void bundle_pack(struct buf *out, const struct bundle *bundle);
void bundle_unpack(struct unpacker *in, struct bundle *bundle);
void bundle_free(struct bundle *bundle);

/* Pure. The policy takes the bundle's labels. */
MUST_USE struct policy *policy_compile(struct bundle *bundle, struct error *error);
