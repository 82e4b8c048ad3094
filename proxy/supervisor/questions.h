/* The requests that wait for a person's answer, which comes by the control socket. */
#pragma once

#include <sys/queue.h>

#include "base/buf.h"

struct supervisor;

struct questions {
    struct supervisor *supervisor;
    LIST_HEAD(, question) waiting;
    size_t count;
    uint64_t last_id;
};

void questions_open(struct questions *questions, struct supervisor *supervisor);

/* Takes `asker`, the socket of the worker's monitor call. The question ends when that closes. */
void questions_add(struct questions *questions, struct slice json, int asker);

/* Tell the worker that nobody can be asked. */
void questions_refuse_all(struct questions *questions, const char *problem);
