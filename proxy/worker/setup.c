#include "worker/setup.h"

/* A descriptor goes as its place among those of the message, from 1. */
static void pack_fd(struct message *out, int fd)
{
    if (fd >= 0)
        VEC_PUSH(out->fds, fd);
    pack_number(&out->body, fd >= 0 ? out->fds.count : 0);
}

static int unpack_fd(struct unpacker *in, const struct descriptors *fds)
{
    uint64_t number = unpack_number(in);

    return unpack_expect(in, number <= fds->count) && number ? fds->items[number - 1] : -1;
}

void worker_setup_pack(struct message *out, const struct worker_setup *setup)
{
    struct buf *body = &out->body;

    pack_number(body, setup->transparent.count);
    FOR_EACH (listeners, setup->transparent)
        for (size_t i = 0; i < LISTENER_COUNT; i++)
            pack_fd(out, listeners->fds[i]);
    PACK_VALUES(body, setup->search);
    pack_number(body, setup->is_for_sandbox);
    pack_fd(out, setup->inside_sockets);
    pack_fd(out, setup->proxy_port.listener);
    pack_fd(out, setup->proxy_port.listener >= 0 ? setup->proxy_port.diag : -1);
    pack_bytes(body, buf_slice(&setup->proxy_port.root));
    pack_number(body, setup->proxy_port.share_limit);
    pack_number(body, setup->proxy_port.takes_plain_socks);
    PACK_VALUES(body, setup->proxy_port.balancers);
    pack_fd(out, setup->admin);
    pack_number(body, setup->replaces_server);
    pack_string(body, setup->gate.text);
    PACK_VALUE(body, setup->dns_pool);
    pack_string(body, setup->audit_path);
    pack_bytes(body, buf_slice(&setup->audit_stamp));
    pack_number(body, setup->audit_is_file);
    pack_fd(out, setup->live_run);
    pack_number(body, setup->ask_timeout_ms);
    pack_number(body, setup->uses_crlf);
    remote_pack(body, &setup->remote);
    pack_fd(out, setup->remote.token.has_copy ? setup->remote.token.copy : -1);
    pack_fd(out, setup->budgets.fd);
    pack_number(body, setup->budgets.is_on_disk);
    PACK_VALUE(body, setup->budgets.clock_offset_ms);
    store_settings_pack(body, &setup->store);
    pack_bytes(body, buf_slice(&setup->authority));
}

bool worker_setup_unpack(const struct message *message, struct worker_setup *setup)
{
    struct unpacker in = {.rest = buf_slice(&message->body)};
    const struct descriptors *fds = &message->fds;

    for (size_t left = unpack_count(&in); left; left--) {
        struct listeners listeners;

        for (size_t i = 0; i < LISTENER_COUNT; i++)
            listeners.fds[i] = unpack_fd(&in, fds);
        VEC_PUSH(setup->transparent, listeners);
    }
    UNPACK_VALUES(&in, setup->search);
    setup->is_for_sandbox = unpack_number(&in);
    setup->inside_sockets = unpack_fd(&in, fds);
    setup->proxy_port.listener = unpack_fd(&in, fds);
    setup->proxy_port.diag = unpack_fd(&in, fds);
    buf_add(&setup->proxy_port.root, unpack_bytes(&in));
    setup->proxy_port.share_limit = (size_t)unpack_number(&in);
    setup->proxy_port.takes_plain_socks = unpack_number(&in);
    UNPACK_VALUES(&in, setup->proxy_port.balancers);
    setup->admin = unpack_fd(&in, fds);
    setup->replaces_server = unpack_number(&in);
    setup->gate.text = unpack_string(&in, true);
    UNPACK_VALUE(&in, setup->dns_pool);
    setup->audit_path = unpack_string(&in, false);
    buf_add(&setup->audit_stamp, unpack_bytes(&in));
    setup->audit_is_file = unpack_number(&in);
    setup->live_run = unpack_fd(&in, fds);
    setup->ask_timeout_ms = (unsigned)unpack_number(&in);
    setup->uses_crlf = unpack_number(&in);
    remote_unpack(&in, &setup->remote);
    setup->remote.token.copy = unpack_fd(&in, fds);
    setup->remote.token.has_copy = setup->remote.token.copy >= 0;
    setup->budgets.fd = unpack_fd(&in, fds);
    setup->budgets.is_on_disk = unpack_number(&in);
    UNPACK_VALUE(&in, setup->budgets.clock_offset_ms);
    store_settings_unpack(&in, &setup->store);
    buf_add(&setup->authority, unpack_bytes(&in));
    return unpack_is_whole(&in);
}

/* The descriptors close with the process. */
void worker_setup_free(struct worker_setup *setup)
{
    free(setup->transparent.items);
    free(setup->search.items);
    buf_free(&setup->proxy_port.root);
    free(setup->proxy_port.balancers.items);
    free((char *)setup->gate.text);
    free((char *)setup->audit_path);
    buf_free(&setup->audit_stamp);
    remote_free(&setup->remote);
    store_settings_free(&setup->store);
    buf_wipe(&setup->authority);
}

void worker_setup_pack_port(struct message *out, const struct forwarded_port *port)
{
    PACK_VALUE(&out->body, *port);
    pack_fd(out, port->listener);
}

bool worker_setup_unpack_port(const struct message *message, struct forwarded_port *port)
{
    struct unpacker in = {.rest = buf_slice(&message->body)};

    UNPACK_VALUE(&in, *port);
    port->listener = unpack_fd(&in, &message->fds);
    return unpack_is_whole(&in);
}
