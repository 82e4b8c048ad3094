/* Addresses that keymoat listens on, as a command line gives them. */
#pragma once

#include <sys/un.h>

#include "base/address.h"
#include "base/error.h"

struct listen_address {
    const char *text;
    union {
        union socket_address ip;
        struct sockaddr_un local;
    };
    socklen_t size;
};

/* `ADDRESS:PORT`, `[ADDRESS]:PORT`, `localhost:PORT`, `:PORT` for every address, or a Unix socket's
 * path, which has a '/' or starts with `unix:`. Borrows `text`. */
MUST_USE bool listen_address_parse(const char *text, struct listen_address *address,
                                   struct error *error);

/* Whether only this machine can reach it. */
bool listen_address_is_local(const struct listen_address *address);

/* A non-blocking listening socket, or -1. A Unix socket that nothing answers on is replaced, and
 * the new one is for this user alone. Sets errno. */
MUST_USE int listen_on(const struct listen_address *address, struct error *error);
