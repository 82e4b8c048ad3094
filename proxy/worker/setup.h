/* What ORDER_START brings a worker: its frontends, and the rest of what it needs to serve. */
#pragma once

#include "dns/search.h"
#include "frontend/proxy_port.h"
#include "frontend/remote_client.h"
#include "ipc/message.h"
#include "net/forwarded_port.h"
#include "net/listen.h"
#include "net/listeners.h"
#include "store/budget_table.h"
#include "store/settings.h"

/* The supervisor's borrows everything. A descriptor that is not there is -1. */
struct worker_setup {
    VEC(struct listeners) transparent;
    struct search_list search;    /* that the clients of those have in their resolv.conf */
    bool is_for_sandbox;          /* their client is a sandbox on this machine */
    int inside_sockets;           /* see netns/inside_sockets.h */
    int gate_supply;              /* the other end of that queue, for a gate; not sent */
    struct forwarded_ports ports; /* each goes in an ORDER_PORT of its own; none is ever removed */
    struct proxy_port_options proxy_port;
    int admin;
    bool replaces_server;       /* one that goes on serving if this one fails to start */
    struct listen_address gate; /* its `text` is NULL if there is none */
    struct remote remote;       /* it has no URLs if there is none */

    struct budget_table budgets;
    struct store_settings store; /* the supervisor's owns this one */

    struct address_range dns_pool;
    struct buf authority; /* packed, with its key */
    const char *audit_path;
    struct buf audit_stamp; /* see audit_log_set_stamp() */
    bool audit_is_file;
    int live_run; /* held open, so that the run counts as live while the worker may write */
    unsigned ask_timeout_ms;
    bool uses_crlf; /* standard error is a terminal that may be raw */
};

#define WORKER_SETUP_EMPTY                                                            \
    {                                                                                 \
        .inside_sockets = -1, .proxy_port.listener = -1, .admin = -1, .live_run = -1, \
        .budgets.fd = -1, .gate_supply = -1                                           \
    }

void worker_setup_pack(struct message *out, const struct worker_setup *setup);

/* The result owns what it holds. Free it whether or not this succeeds. */
MUST_USE bool worker_setup_unpack(const struct message *message, struct worker_setup *setup);
void worker_setup_free(struct worker_setup *setup);

/* The body of ORDER_PORT. */
void worker_setup_pack_port(struct message *out, const struct forwarded_port *port);
MUST_USE bool worker_setup_unpack_port(const struct message *message, struct forwarded_port *port);
