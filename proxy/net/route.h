/* How to reach a service's hosts, and whom to trust on the way. A policy owns its routes, and
 * connections are shared only between requests that have the same one. */
#pragma once

#include "base/mem.h"
#include "net/host_pattern.h"

/* An entry of `connect_to`. */
struct redirect {
    struct host_pattern from;
    struct host_pattern to; /* one host; with no port, the port is not changed */
    bool is_services_own;
};

struct route {
    struct strings ca_files;               /* absolute paths; added to the system's roots */
    struct address_ranges allow_addresses; /* exempt from the private-address guard */
    VEC(struct redirect) connect_to;
    char *client_cert, *client_key; /* absolute paths; both or neither */
};

/* Change `endpoint` to what is dialled in its place, if anything is. A service's entries go before
 * those of `upstream`, and then the most specific wins. */
bool route_redirect(const struct route *route, struct endpoint *endpoint);

/* Add copies of what `more` has. */
void route_extend(struct route *route, const struct route *more);
void route_clear(struct route *route);

enum {
    DNS_PORT = 53,
};

/* A DNS server to ask in place of the system's. */
struct name_server {
    struct address address;
    uint16_t port;
};

struct name_servers {
    struct name_server *items;
    size_t count;
};
