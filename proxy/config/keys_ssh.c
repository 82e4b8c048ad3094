/* `ssh`. The logins are the sandbox's settings, and a worker learns only of the tunnels. */
#include "config/schema.h"

static bool read_host(struct loader *loader, const struct node *node, void *target)
{
    struct ssh_hosts *hosts = target;
    AUTO_BUF struct buf tunnel = {0};
    struct ssh_host host;

    if (loader->options->has_no_ssh_agent || loader->options->tenant)
        return schema_fail(
            loader, node,
            "only 'keymoat run' without --remote signs SSH logins; remove 'ssh', "
            "or have the gateway allow tcp://HOST:22 for a key of the workload's own");
    if (!ssh_host_parse(slice_of(node->text), &host, loader->error))
        return source_location_prefix(node->place, loader->error);
    VEC_PUSH(*hosts, host);
    endpoint_add_text(&tunnel, &host.endpoint);
    if (!strings_contain(&loader->bundle->ssh_tunnels, buf_string(&tunnel)))
        strings_add(&loader->bundle->ssh_tunnels, buf_string(&tunnel));
    return true;
}

bool keys_read_ssh(struct loader *loader, const struct node *node, void *target)
{
    static const struct key keys[] = {
        {"hosts", read_host, 0, KEY_LIST | KEY_TEXT},
        {0},
    };

    return schema_read(loader, node, "'ssh'", keys, target);
}
