/* How messages move between a connection and an exchange, whatever the protocol.
 *
 *     client's           exchange           server's
 *     connection                            connection
 *       leg  <------>  leg    leg  <------>  leg
 *
 * Legs come in pairs, and what is sent on one arrives at the `ops` of the other. An op runs beneath
 * its sender, which is often in the middle of parsing. It may examine, change or hold what it is
 * given, and may close the pair. But it never reads or writes a socket, and never frees the owner
 * of a leg: both wait for a task (net/loop.h). */
#pragma once

#include "base/failure.h"
#include "http/message.h"

struct leg;

struct leg_ops {
    void (*head)(struct leg *leg, const struct http_head *head);
    void (*data)(struct leg *leg, struct slice data);
    void (*end)(struct leg *leg, const struct http_fields *trailers);

    /* Whether it wants more of the body now. After a no, it owes a leg_resume(). */
    bool (*has_room)(struct leg *leg);

    /* The other side has room again. */
    void (*resumed)(struct leg *leg);

    /* The other side has left, and the pair is already undone. `failure` is NULL if that is not
     * its fault. A message that has not ended by now never will. */
    void (*closed)(struct leg *leg, const struct failure *failure);
};

struct leg {
    const struct leg_ops *ops;
    struct leg *other;  /* NULL when it is in no pair; what is then sent is dropped */
    struct leg *onward; /* for a filter or a transaction: the leg on its far side */
    bool waits;         /* it was told that there is no room */
    bool is_committed;  /* for a server's connection: its request need no longer be kept */
};

static inline void leg_pair(struct leg *a, struct leg *b)
{
    a->other = b;
    b->other = a;
    a->waits = b->waits = false;
}

static inline void leg_send_head(struct leg *leg, const struct http_head *head)
{
    if (leg->other)
        leg->other->ops->head(leg->other, head);
}

static inline void leg_send_data(struct leg *leg, struct slice data)
{
    if (leg->other && data.len)
        leg->other->ops->data(leg->other, data);
}

static inline void leg_send_end(struct leg *leg, const struct http_fields *trailers)
{
    if (leg->other)
        leg->other->ops->end(leg->other, trailers);
}

static const struct http_fields no_trailers;
#define NO_TRAILERS (&no_trailers)

/* Ask before sending data or an end. */
static inline bool leg_may_send(struct leg *leg)
{
    leg->waits = leg->other && !leg->other->ops->has_room(leg->other);
    return !leg->waits;
}

/* Say that there is room, if the other side is waiting to hear it. */
static inline void leg_resume(struct leg *leg)
{
    if (leg->other && leg->other->waits) {
        leg->other->waits = false;
        leg->other->ops->resumed(leg->other);
    }
}

/* Whether the server's connection, beyond any filters, is committed. */
static inline bool leg_leads_to_committed(const struct leg *leg)
{
    while (leg->other && leg->other->onward)
        leg = leg->other->onward;
    return leg->other && leg->other->is_committed;
}

/* Undo the pair, and tell the other side that this one has closed. */
static inline void leg_part(struct leg *leg, const struct failure *failure)
{
    struct leg *other = leg->other;

    if (other) {
        leg->other = other->other = NULL;
        other->ops->closed(other, failure);
    }
}

/* Ops that pass what they are given to the `onward` leg, unchanged. */

static inline void leg_pass_head(struct leg *leg, const struct http_head *head)
{
    leg_send_head(leg->onward, head);
}

static inline void leg_pass_data(struct leg *leg, struct slice data)
{
    leg_send_data(leg->onward, data);
}

static inline void leg_pass_end(struct leg *leg, const struct http_fields *trailers)
{
    leg_send_end(leg->onward, trailers);
}

static inline bool leg_pass_has_room(struct leg *leg)
{
    return leg_may_send(leg->onward);
}

static inline void leg_pass_resumed(struct leg *leg)
{
    leg_resume(leg->onward);
}
