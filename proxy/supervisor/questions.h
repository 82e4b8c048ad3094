/* The requests that wait for a person's answer, which comes by the control socket; and those that
 * were lately denied in a live run, and are offered. */
#pragma once

#include <sys/queue.h>

#include "base/buf.h"

struct supervisor;

struct questions {
    struct supervisor *supervisor;
    LIST_HEAD(, question) waiting;
    size_t count;
    uint64_t last_id;
    struct ask_url *ask_url; /* to which they are posted too; or NULL */

    /* Tells the person of the first question about a host. If it is NULL, a line is printed. */
    void (*tell)(void *owner, const char *notice, bool is_held);
    void *owner;
};

void questions_open(struct questions *questions, struct supervisor *supervisor);

/* Takes `asker`, the socket of the worker's monitor call. The question ends when that closes. It is
 * -1 for an offer of the supervisor's own. */
void questions_add(struct questions *questions, struct slice call, bool is_held, int asker);

/* End the supervisor's own offer about that host, if there is one. */
void questions_withdraw(struct questions *questions, const char *host);

/* Tell the worker that nobody can be asked. */
void questions_refuse_all(struct questions *questions, const char *problem);
