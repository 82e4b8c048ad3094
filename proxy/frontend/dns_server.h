/* The workload's DNS, over UDP and TCP. Addresses come from dns/responder.h, and the few other
 * records from dns_relay.h. */
#pragma once

#include "frontend/frontend.h"
#include "request/context.h"

/* Make the worker's responder. */
void dns_server_open(struct worker_context *worker, const struct address_range *pool);

/* Harmless if it was never opened. The tenants and the audit batch must have been closed. */
void dns_server_close(struct worker_context *worker);

/* Pin the tcp:// and postgres:// names of the policy now in force. */
void dns_server_pin(struct worker_context *worker);

/* Answer the queries that are waiting on a UDP socket. */
void dns_server_read(struct worker_context *worker, int fd);

/* That socket is about to be closed, so its queries get no late answer. */
void dns_server_forget(struct worker_context *worker, int fd);

/* Takes `stream`. */
void dns_server_start(struct worker_context *worker, struct stream *stream);

/* Borrows the domains that the workload searches, until it is given others or NULL. */
void dns_server_expect_search(struct worker_context *worker, const struct search_list *search);
