/* The secrets in a tree of an agent's settings. Where they are expected, as in an MCP server's
 * variables, headers, arguments and URL, they are found as in a .env file. Elsewhere a wrong guess
 * would change a rule or a hook, so they are found as in a program. Pure. */
#pragma once

#include "json/cjson.h"

struct config_secrets {
    struct config_secret {
        char *variable; /* by which a policy can name it, such as MCP_TICKETS_AUTHORIZATION */
        char *key;      /* the name of its variable, header or parameter */
        char *server;   /* the MCP server that it is for; or NULL */
        char *url;      /* of that server, masked; or NULL */
        char *value;    /* NULL if the settings only refer to `variable` */
        enum secret_place {
            SECRET_IN_OTHER,
            SECRET_IN_VARIABLE,
            SECRET_IN_HEADER,
            SECRET_IN_QUERY,
            SECRET_IN_PATH,
        } place;
    } * items;
    size_t count;
};

/* Replace each secret, and add it to `found`. One whose variable is among `placeholders`, a list
 * of NAME=placeholder that may be NULL, gets that placeholder and is not added. */
void config_secrets_mask(cJSON *tree, const struct strings *placeholders,
                         struct config_secrets *found);

void config_secrets_free(struct config_secrets *secrets);
#define AUTO_CONFIG_SECRETS CLEANUP(config_secrets_free)
