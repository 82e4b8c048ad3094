/* Package presets. Each is a template, filled in for every registry that the user's tool would use,
 * and comes with the settings that point the tool inside the sandbox at the same ones. */
#pragma once

#include "policy/sandbox_settings.h"
#include "registry/tool_config.h"

/* How npm's clients present a registry's secret. */
enum npm_auth {
    NPM_AUTH_URL,   /* as a part of the URL, if there is a secret at all */
    NPM_AUTH_TOKEN, /* as a bearer token */
    NPM_AUTH_PAIR,  /* it is the user and the password, in base64 */
};

struct registry {
    char *origin;     /* scheme://authority */
    char *path;       /* empty, or from a slash on; with no slash at its end */
    size_t scope;     /* how much of `path` the allowed requests must share */
    char *user;       /* as in the URL, or NULL */
    char *secret;     /* or NULL */
    char *source;     /* the setting that holds the secret */
    char *service;    /* the name of its service */
    char *variable;   /* for its placeholder */
    bool is_chosen;   /* by the user, and so perhaps on a private network */
    bool is_download; /* of a tool or a runtime: it gets GET, and not the preset's own rules */
    enum npm_auth npm_auth;
};

/* What is being found out for one preset. */
struct registry_scan {
    const char *preset;
    struct strings overrides; /* from -p PRESET=HOST: they replace what the settings name */
    struct strings defaults;  /* for where no setting or tool names one (defaults.h) */
    struct tool_config settings;
    const struct strings *writable; /* by this run's workload; `settings` distrusts more */
    VEC(struct registry *) registries;
    struct strings variables; /* NAME=value, for the workload; a value may name a placeholder */
    const char *home;         /* the workload's, if it runs on this machine; or NULL */
    struct sandbox_settings *sandbox;
    struct source_location place;
    struct error *error;
    struct buf unknown; /* why a registry that is wanted cannot be found; or empty */
};

/* Each adds its tool's registries and home files. */
typedef bool scanner(struct registry_scan *scan);
scanner registry_scan_apt, registry_scan_cargo, registry_scan_conda, registry_scan_go,
    registry_scan_gradle, registry_scan_maven, registry_scan_npm, registry_scan_pip;

/* Add `[scheme://][user[:password]@]host[/path]`, or find it again. `source` is the file, variable
 * or option that names it, or NULL for a public default. NULL if it is no such URL. */
MUST_USE struct registry *registry_scan_add(struct registry_scan *scan, struct slice url,
                                            const char *source);

/* The same, and append the URL as the tool inside is to have it. */
MUST_USE struct registry *registry_scan_rewrite(struct registry_scan *scan, struct slice url,
                                                const char *source, struct buf *out);

/* The same for the URL in `variable`, which gets its new form inside. `*registry` stays as it is if
 * the variable is unset. */
MUST_USE bool registry_scan_add_variable(struct registry_scan *scan, const char *variable,
                                         struct registry **registry);

/* A second entry for the URL of `registry`, so that it can have a second secret. */
struct registry *registry_scan_add_again(struct registry_scan *scan,
                                         const struct registry *registry);

/* For a public place from which a registry's clients download. */
void registry_scan_add_companion(struct registry_scan *scan, const char *url);

bool registry_scan_has(const struct registry_scan *scan, const char *origin);

/* Whether this run's workload can change `path`, which its tools then read for themselves. */
bool registry_scan_is_writable(const struct registry_scan *scan, const char *path);

void registry_scan_add_home_file(struct registry_scan *scan, const char *path, struct slice text);

/* Give the workload a variable, unless a policy or an option sets it. */
void registry_scan_set(struct registry_scan *scan, const char *variable, const char *value);

/* The same, with the placeholder of the registry's secret. */
void registry_scan_set_placeholder(struct registry_scan *scan, const char *variable,
                                   const struct registry *registry);

/* Keep an outer variable from the workload, as it would override a home file. */
void registry_scan_supersede(struct registry_scan *scan, const char *variable);

void registry_scan_free(struct registry_scan *scan);

void registry_set_secret(struct registry *registry, struct slice secret, const char *source);

/* A password with its user, which may be empty. The first secret stays, here as above. */
void registry_set_login(struct registry *registry, struct slice user, struct slice password,
                        const char *source);

/* Allow what lies beside the index too, if the last segment of its path ends so. */
void registry_widen(struct registry *registry, struct slice ending);

/* Append the URL for a home file: with the user, and a placeholder where the secret was. */
void registry_add_url(struct buf *out, const struct registry *registry);
