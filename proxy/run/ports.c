#include "run/ports.h"

#include <errno.h>
#include <unistd.h>

#include "audit/record.h"
#include "base/print.h"
#include "net/bound_ports.h"
#include "net/published_ports.h"
#include "netns/inside_sockets.h"

/* The port of a parent proxy that is on localhost, or 0. */
static uint16_t local_port_of(const struct parent *parent)
{
    return parent->setting && hostname_means_localhost(&parent->endpoint.host)
               ? parent->endpoint.port
               : 0;
}

static const struct parents *parents_of(const struct supervisor *supervisor)
{
    return &supervisor->tenant->parent_proxies.parents;
}

/* The first port with this number on either side, that leads that way; or NULL. */
static const struct forwarded_port *find(const struct forwarded_ports *ports, uint16_t number,
                                         bool leads_out)
{
    FOR_EACH (port, *ports)
        if (port->leads_out == leads_out && (port->outer == number || port->inner == number))
            return port;
    return NULL;
}

/* Sets errno. The supervisor owns the sandbox's user namespace, and so may bind even a low port. */
static bool listen_inside(struct worker_setup *setup, uint16_t number)
{
    const struct forwarded_port port = {.outer = number, .inner = number, .leads_out = true};
    struct inside_socket_pair pair;

    return find(&setup->ports, number, true) ||
           (inside_sockets_await(setup->inside_sockets, &pair) &&
            forwarded_ports_listen(&setup->ports, port, pair.v4, pair.v6));
}

static bool open_localhost(struct supervisor *supervisor, const struct host *host,
                           struct error *error)
{
    const struct parents *parents = parents_of(supervisor);
    const struct host_text name = host_format(host);
    uint16_t number = host->endpoint.port;

    if (number == DNS_PORT)
        return error_set(error, "%s cannot be allowed: inside, that port is keymoat's DNS",
                         name.text);
    if (find(&supervisor->setup.ports, number, false))
        return error_set(error,
                         "%s cannot be allowed: port %u is published, and so leads into the "
                         "sandbox. Give one of the two servers another port",
                         name.text, number);
    if (scheme_is_tunnel(host->endpoint.scheme) && (number == local_port_of(&parents->for_http) ||
                                                    number == local_port_of(&parents->for_rest)))
        return error_set(error,
                         "%s cannot be allowed: it is the parent proxy, and would lead round the "
                         "policy. A tool that names that proxy needs no rule for it",
                         name.text);
    if (listen_inside(&supervisor->setup, number))
        return true;
    return error_set(error, "%s cannot be allowed: %s", name.text,
                     errno == EADDRINUSE ? "something in the sandbox has that port; stop it first"
                                         : strerror(errno));
}

bool ports_follow_policy(struct supervisor *supervisor, const struct policy *policy,
                         struct error *error)
{
    size_t count = supervisor->setup.ports.count;

    FOR_EACH (host, policy->index.localhost) {
        if (!open_localhost(supervisor, *host, error)) {
            forwarded_ports_truncate(&supervisor->setup.ports, count);
            return false;
        }
    }
    for (size_t i = count; i < supervisor->setup.ports.count; i++) {
        AUTO_FREE char *rule = mem_format(PORTS_RULE, supervisor->setup.ports.items[i].inner);

        questions_withdraw(&supervisor->questions, rule);
    }
    return true;
}

/* A tool's own settings may name it too (frontend/named_proxy.h). */
static bool open_parent(struct worker_setup *setup, const struct parent *parent,
                        struct error *error)
{
    uint16_t number = local_port_of(parent);

    return !number || find(&setup->ports, number, false) || listen_inside(setup, number) ||
           error_errno(error, "cannot listen on port %u in the sandbox", number);
}

/* Only here can inside differ from outside, where the command could have had the port. */
static void warn_of_idle_ports(const struct policy *policy)
{
    FOR_EACH (host, policy->index.localhost) {
        struct endpoint target = (*host)->endpoint;

        if (!route_redirect((*host)->service->route, &target) &&
            !bound_ports_has_loopback(getpid(), target.port))
            print_line(PRINT_NOTICE,
                       "nothing on the host listens for %s yet; while it is allowed, the command "
                       "cannot listen on port %u itself",
                       host_format(*host).text, target.port);
    }
}

bool ports_need_sockets(const struct supervisor *supervisor,
                        const struct forwarded_ports *published)
{
    const struct parents *parents = parents_of(supervisor);

    return supervisor->is_live || published->count || supervisor->policy->index.localhost.count ||
           local_port_of(&parents->for_http) || local_port_of(&parents->for_rest);
}

bool ports_open(struct supervisor *supervisor, const struct sandbox *sandbox,
                struct forwarded_ports *published, struct error *error)
{
    struct worker_setup *setup = &supervisor->setup;
    const struct parents *parents = parents_of(supervisor);

    setup->is_for_sandbox = true;
    setup->inside_sockets = sandbox_inside_sockets(sandbox);
    setup->ports = *published;
    *published = (struct forwarded_ports){0};
    if (setup->ports.count)
        inside_sockets_keep_full(setup->inside_sockets);
    if (!ports_follow_policy(supervisor, supervisor->policy, error) ||
        !open_parent(setup, &parents->for_http, error) ||
        !open_parent(setup, &parents->for_rest, error))
        return false;
    warn_of_idle_ports(supervisor->policy);
    FOR_EACH (port, setup->ports)
        if (!port->leads_out && port->family == AF_INET)
            audit_record_publish(supervisor->log, port->outer, port->inner);
    return audit_log_flush(supervisor->log, error);
}

bool ports_publish(struct supervisor *supervisor, const char *text, struct forwarded_port *port,
                   struct error *error)
{
    static const char given_as[] = "publish";
    struct forwarded_ports *ports = &supervisor->setup.ports;

    if (!published_ports_parse(given_as, text, port, error))
        return false;

    const struct forwarded_port *taken = find(ports, port->inner, true);

    if (taken || (taken = find(ports, port->outer, true)))
        return error_set(
            error,
            "%s %s: port %u leads from the sandbox to the host's localhost, and cannot "
            "also lead back. Choose another",
            given_as, text, taken->outer);
    if (!published_ports_publish(ports, given_as, text, error))
        return false;
    inside_sockets_keep_full(supervisor->setup.inside_sockets);
    return true;
}
