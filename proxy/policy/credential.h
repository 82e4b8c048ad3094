/* What a policy says of a credential: where its secret comes from, and how requests carry it. */
#pragma once

#include "base/mem.h"
#include "base/slice.h"
#include "policy/issuer.h"
#include "policy/session_values.h"
#include "policy/source_location.h"

struct helper {
    struct strings command;
    char *program; /* its absolute path; NULL if it is not installed */
    char *search;  /* PATH=..., without what the workload can write */
    const char
        *untrusted_word; /* a word of the command that names a file of the workload's; or NULL */
};

struct secret_source {
    enum {
        SOURCE_ENV,
        SOURCE_FILE,
        SOURCE_DOTENV, /* one value in a file; the workload may need the others */
        SOURCE_COMMAND,
        SOURCE_SETTING, /* a package tool's setting, found beside its registry's URL */
        SOURCE_LOGIN,   /* the user, by way of the workload */
    } kind;
    char *name;  /* of the outer variable or the program, or an absolute path */
    char *value; /* for SOURCE_SETTING, or a variable that the user's settings give: the secret */
    char *key;   /* for SOURCE_DOTENV: the value's name in the file */
    struct helper helper;
    char *fallback;     /* for a helper that gives a tool's own login: the command that logs in */
    bool refuses_links; /* the file is expected where a workload can write */
    bool is_client_secret; /* an OAuth client's secret, used beside the credential's own */

    /* A tenant's file must be below the folder that this much of `name` is; with 0, it has none. */
    bool is_confined;
    size_t folder_len;
};

enum credential_type {
    CREDENTIAL_TOKEN,
    CREDENTIAL_AWS,
    CREDENTIAL_OAUTH2,
    CREDENTIAL_GOOGLE,
    CREDENTIAL_GITHUB_APP,
    CREDENTIAL_LOGIN,
    CREDENTIAL_POSTGRES,
    CREDENTIAL_TYPE_COUNT
};

#define AWS_KEY_ID_VARIABLE "AWS_ACCESS_KEY_ID"

struct credential {
    enum credential_type type;
    char *name; /* for the log: `env`, or else the service's name */
    char *env;  /* where the workload finds the placeholder; NULL if there is only `inject` */
    VEC(struct secret_source) sources; /* tried in turn */
    uint64_t ttl_ms, timeout_ms;       /* for a helper; 0 if they are not stated */
    char *placeholder;                 /* may hold {random}; NULL for the default form */
    struct strings headers;            /* lower case; authentication headers beyond the usual */
    char *query;                       /* the query key in which it is swapped, or NULL */
    char *cookie;                      /* the cookie in which it is swapped, or NULL */
    char *inject_header;               /* NULL unless a header is to be added */
    char *inject_value;                /* holds {secret} */
    struct issuer issuer;              /* the server that mints its tokens, if any */
    char *user, *database;             /* of a PostgreSQL login; they may hold {session:KEY} */
    bool optional;
    bool plaintext;  /* may be sent to an http:// host */
    bool unscrubbed; /* replies are not searched for it */
    struct source_location place;
};

/* Where a service's server reads credentials, beyond the places in which keymoat swaps them. A name
 * that ends in a star stands for all that start so. */
struct credential_places {
    struct strings headers, query, cookies, subprotocols;
};

void credential_places_free(struct credential_places *places);

/* The authentication headers of every credential. */
static const struct slice credential_usual_headers[] = {
    S_INIT("authorization"),
    S_INIT("x-api-key"),
    S_INIT("x-goog-api-key"),
    S_INIT("api-key"),
};

/* Whether it was written in a preset, and not in a file of the user's. */
bool credential_is_from_preset(const struct credential *credential);

/* Whether its `name` is a file that is read. */
bool source_is_file(const struct secret_source *source);

/* Whether it is a file whose path has {session:KEY}. */
bool source_is_per_session(const struct secret_source *source);

/* Append each key that its secret depends on, unless `keys` has it. False if there is none. */
bool credential_list_session_keys(const struct credential *credential, struct strings *keys);

/* Whether both would hand out the same placeholder for the same secret. */
bool credential_shares_secret(const struct credential *a, const struct credential *b);

/* For a PostgreSQL credential: "user NAME, database NAME". `session` may be NULL. For free(). */
MUST_USE char *credential_describe_login(const struct credential *credential,
                                         const struct session_values *session);

void credential_clear(struct credential *credential);
