#include "frontend/localhost.h"

#include "frontend/acceptor.h"
#include "frontend/transparent.h"

struct localhost {
    struct acceptor acceptor;
    struct forwarded_port port;
};

/* Raw TCP does not say by which name it came, so it is given the one that the policy lists. */
static struct hostname name_of(const struct localhost *localhost)
{
    const struct active_tenant *active =
        active_tenants_find(&localhost->acceptor.worker->tenants, "");
    const struct address address = address_loopback(localhost->port.family);

    FOR_EACH (host, active->tenant->policy->index.localhost) {
        const struct endpoint *listed = &(*host)->endpoint;

        if (scheme_goes_by_address(listed->scheme) && listed->port == localhost->port.inner)
            return host_sample_name(*host);
    }
    return hostname_of_address(&address);
}

static void admit(struct acceptor *acceptor, struct stream *stream)
{
    const struct localhost *localhost = CONTAINER_OF(acceptor, struct localhost, acceptor);

    transparent_admit(acceptor->worker, stream, name_of(localhost), localhost->port.inner);
}

static void *localhost_open(struct worker_context *worker, const void *setting)
{
    struct localhost *localhost = NEW(struct localhost);

    localhost->port = *(const struct forwarded_port *)setting;
    acceptor_open(&localhost->acceptor, worker, localhost->port.listener, admit);
    return localhost;
}

static void localhost_close(void *opened)
{
    struct localhost *localhost = opened;

    acceptor_close(&localhost->acceptor);
    free(localhost);
}

struct frontend localhost_frontend(const struct forwarded_port *port)
{
    return (struct frontend){.open = localhost_open, .close = localhost_close, .setting = port};
}
