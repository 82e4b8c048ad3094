#include "supervisor/gate_ports.h"

#include "net/published_ports.h"
#include "netns/inside_sockets.h"
#include "sandbox/init_protocol.h"

bool gate_ports_open(struct worker_setup *setup, const struct strings *texts, struct error *error)
{
    int ends[2];

    if (!texts->count)
        return true;
    FOR_EACH (text, *texts)
        if (!published_ports_publish_at(&setup->ports, *text, error))
            return false;
    if (!inside_sockets_open(ends))
        return error_errno(error, "cannot publish ports");
    setup->inside_sockets = ends[0];
    setup->gate_supply = ends[1];
    return true;
}

bool gate_ports_ask(int channel, const struct worker_setup *setup)
{
    const struct listeners carrier = init_protocol_carrier(&setup->gate_supply, 1);

    /* What an earlier gate has left in the queue may belong to a network that is gone. */
    for (struct inside_socket_pair pair; inside_sockets_take(setup->inside_sockets, &pair);) {
        fd_close(&pair.v4);
        fd_close(&pair.v6);
    }
    return init_protocol_send(channel, INIT_DESCRIPTOR, S(""), &carrier);
}

void gate_ports_close(struct worker_setup *setup)
{
    forwarded_ports_close(&setup->ports);
    fd_close(&setup->inside_sockets);
    fd_close(&setup->gate_supply);
}
