/* What the parts of config/ share while they build a policy. There are two stages.
 *
 * Resolving looks at the machine, and runs only in the supervisor and its children:
 *     load.c             finds files and presets, follows includes, and makes the bundle
 *     document.c         turns each into a tree
 *     implicit.c         passes over what the defaults and the project say of absent things
 *     package_presets.c  fills in those presets, with what registry/ finds in the user's settings
 *     secret_sources.c   looks at the programs and files that give secrets
 *     session_*.c        check where {session:KEY} stands, and the paths that it makes
 *
 * Compiling is pure:
 *     compile.c          reads the bundle's rules, and indexes them
 *     options.c          adds --secret and --allow
 *
 * In both, schema.c reads a tree by the tables in keys_*.c.
 */
#pragma once

#include <openssl/evp.h>
#include <sys/types.h>

#include "config/bundle.h"
#include "config/load.h"
#include "config/preset.h"

/* A file or a preset, while it is being resolved. */
struct source {
    const char *label;                       /* for source locations */
    const struct preset *preset;             /* NULL for a file */
    const char *path, *folder;               /* of a file */
    const struct project_file *project_file; /* if it is one of `options->project` */
    dev_t device;
    ino_t inode;
    const struct source *includer; /* or NULL */
};

/* A service that further files and options may still add to. */
struct draft {
    struct hash_table_entry entry;
    struct service *service;
    struct route route;     /* its additions to `upstream` */
    bool is_defined;        /* as opposed to only extended */
    bool is_being_extended; /* by the mapping that is being read */
    struct source_location foreign_credentials_place;

    /* For confinement.c. The places are of keys in confined documents. */
    bool is_operators;
    struct source_location reach_place, change_place;
};

/* Where a variable's value came from. */
struct setting {
    struct source_location place;
    enum {
        RANK_PRESET,
        RANK_FILE,
        RANK_OPTION,
    } rank;
};

/* A package preset that has been asked for. */
struct package_request {
    const char *preset;
    char *url; /* from PRESET=URL, or NULL */
    struct source_location place;
    bool is_implicit, is_confined;
};

struct named_file {
    char *path;
    struct source_location place;
};

/* An entry of `secrets`. */
struct named_secret {
    const struct node *name;
    const struct bundle_document *document;
    bool is_used;
};

struct loader {
    struct policy *policy;
    struct bundle *bundle;
    const struct bundle_document *document; /* the one being read; NULL for the command line */
    struct error *error;

    /* For resolving. */
    struct config *config; /* owns `policy` */
    const struct policy_options *options;
    const struct source *source; /* of `document` */
    VEC(struct source) seen;     /* only for telling whether a source is new */
    struct source_location dns_pool_place;
    VEC(struct setting) settings;                 /* one for each variable that the policy sets */
    VEC(struct source_location) first_references; /* one for each of the bundle's session keys */
    VEC(struct package_request) packages;
    bool packages_are_alone; /* they are all that the command line asks for */
    bool is_implicit;        /* what is being read was not named on the command line */
    bool is_confined;        /* what is being read is a tenant's (confinement.h) */
    bool has_named_agent;    /* the command line's policies are for an agent */
    struct document_size spent;
    size_t bytes_read;
    EVP_MD_CTX *digest;

    /* For compiling. */
    struct hash_table drafts; /* by name */
    struct route upstream;
    VEC(struct named_secret) secrets;

    /* What compiling leaves for resolving to look at. */
    VEC(struct named_file) ca_files;
    struct strings files_with_passwords;
    bool has_aws_keys;
};

#define FOR_EACH_DRAFT(draft, loader)                                    \
    for (struct draft *draft = draft_of((loader)->drafts.oldest); draft; \
         draft = draft_of(draft->entry.newer))

static inline struct draft *draft_of(struct hash_table_entry *entry)
{
    return entry ? CONTAINER_OF(entry, struct draft, entry) : NULL;
}

void loader_free(struct loader *loader);

/* The absolute form of a path in the current document, for free(); or NULL. Pure. */
MUST_USE char *loader_absolute_path(struct loader *loader, const char *path,
                                    struct source_location place);

/* The current document spells a password out, so the workload must not see its file. */
void loader_note_password(struct loader *loader);

/* Resolving. */

/* Whether there is just one -p, --allow, --secret or implicit policy. */
bool loader_has_one_option(const struct loader *loader);

/* Whether `name` is a file's, and not a preset's. */
bool loader_names_file(const char *name);

/* Read the file or preset `name`, unless it has been read. `place` is what asked for it. */
MUST_USE bool loader_include(struct loader *loader, const char *name, struct source_location place);

/* Read its settings and its includes, and add it to the bundle. */
MUST_USE bool loader_read_source(struct loader *loader, const struct source *source,
                                 struct slice bytes);

/* A package preset is put off, for loader_add_packages() to read. */
bool loader_names_packages(const char *name);
void loader_defer_packages(struct loader *loader, const char *name, struct source_location place);
MUST_USE bool loader_add_packages(struct loader *loader);

/* The real paths that the workload will be able to write. */
void loader_list_writable(const struct loader *loader, struct strings *writable);

MUST_USE bool loader_add_env_options(struct loader *loader, const struct env_options *options);
MUST_USE bool loader_add_grants(struct loader *loader, const struct policy_options *options);

/* These two come once the rules are compiled. */
void loader_examine_sources(struct loader *loader);
MUST_USE bool loader_finish_home_files(struct loader *loader);

/* Compiling. */

MUST_USE bool loader_compile(struct loader *loader);

/* The service of that name, which is created if it is new. */
struct draft *loader_draft(struct loader *loader, struct slice name, struct source_location place);

/* Report that there is no service `name` to `verb`, and suggest one. Returns false. */
bool loader_no_such_service(struct loader *loader, struct slice name, struct source_location place,
                            const char *verb);

/* Give every credential the sources that `secrets` names for it. */
MUST_USE bool loader_apply_secrets(struct loader *loader);

/* --secret, --allow, and each document's `allow`, which may name any service. */
MUST_USE bool loader_add_options(struct loader *loader);
