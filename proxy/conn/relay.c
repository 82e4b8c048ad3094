#include "conn/relay.h"

#include "base/mem.h"
#include "conn/stream_leg.h"

struct relay {
    struct stream_leg stream_leg;
    bool input_ended, output_ended;
};

static struct relay *of_leg(struct leg *leg)
{
    return CONTAINER_OF(leg, struct relay, stream_leg.leg);
}

/* A connection that is open both ways may be silent for ever. One that is half closed gets a
 * deadline, since its peer may have gone unnoticed. */
static void time_half_close(struct relay *relay)
{
    if (relay->input_ended || relay->output_ended)
        stream_set_deadline(relay->stream_leg.stream, CLIENT_IDLE_MS);
}

static void on_data(struct leg *leg, struct slice data)
{
    stream_write(stream_leg_stream(leg), data);
    time_half_close(of_leg(leg));
}

static void on_end(struct leg *leg, UNUSED const struct http_fields *trailers)
{
    of_leg(leg)->output_ended = true;
    stream_finish(stream_leg_stream(leg));
}

static const struct leg_ops ops = {
    NULL, on_data, on_end, stream_leg_has_room, stream_leg_resumed, stream_leg_closed,
};

static void pass_input(struct relay *relay)
{
    struct stream *stream = relay->stream_leg.stream;

    if (relay->input_ended || !leg_may_send(&relay->stream_leg.leg))
        return;
    leg_send_data(&relay->stream_leg.leg, buf_slice(&stream->in));
    buf_clear(&stream->in);
    if (stream->ended && !stream->error && leg_may_send(&relay->stream_leg.leg)) {
        relay->input_ended = true;
        leg_send_end(&relay->stream_leg.leg, NO_TRAILERS);
    }
}

/* When two relays are paired directly, no transaction is there to close them once both directions
 * have ended. */
static bool is_finished_pair(const struct relay *relay)
{
    const struct leg *other = relay->stream_leg.leg.other;

    return relay->input_ended && relay->output_ended && other && other->ops == &ops;
}

static void pump(void *owner)
{
    struct relay *relay = owner;
    struct stream *stream = relay->stream_leg.stream;

    pass_input(relay);
    if (stream->timed_out || (stream->error && stream->ended && !buf_len(&stream->in)))
        leg_part(&relay->stream_leg.leg, FAILURE(REASON_UPSTREAM_PROTOCOL, "the connection broke"));
    else if (is_finished_pair(relay))
        leg_part(&relay->stream_leg.leg, NULL);
    if (!relay->stream_leg.leg.other) {
        /* A peer that is still sending must learn that nobody is listening. */
        (relay->input_ended && relay->output_ended ? stream_close : stream_cut)(stream);
        free(relay);
        return;
    }
    if (!stream_is_full(stream))
        leg_resume(&relay->stream_leg.leg);
    time_half_close(relay);
}

struct leg *relay_new(struct stream *stream)
{
    struct relay *relay = NEW(struct relay);

    relay->stream_leg.leg.ops = &ops;
    relay->stream_leg.stream = stream;
    stream_reset_on_close(stream);
    stream_adopt(stream, pump, relay);
    return &relay->stream_leg.leg;
}

void relay_take_over(struct stream *stream, struct leg *leg, bool output_has_ended)
{
    struct leg *successor = relay_new(stream);

    successor->other = leg->other;
    if (leg->other)
        leg->other->other = successor;
    if (output_has_ended)
        on_end(successor, NO_TRAILERS);
}
