#include "run/refused_ports.h"

#include <unistd.h>

#include "base/print.h"
#include "net/bound_ports.h"
#include "netns/refusals.h"
#include "request/denials_file.h"
#include "run/ports.h"
#include "json/writer.h"

#define REMEDY "--allow " PORTS_RULE ", or http://localhost:%u for a web server or a proxy"

/* A client often tries both families, and a server inside may have taken its other try. */
static void explain(struct disk_job *job)
{
    struct refused_ports *refused = CONTAINER_OF(job, struct refused_ports, job);

    for (; refused->explained < refused->submitted; refused->explained++) {
        struct refused_port *port = &refused->ports[refused->explained];

        if (bound_ports_has_loopback(refused->init, port->number))
            continue;

        AUTO_FREE char *text =
            mem_format("Nothing in the sandbox listens on localhost:%u.\nIf the host's server was "
                       "meant, the person who runs keymoat can add: " REMEDY,
                       port->number, port->number, port->number);

        port->is_hosts = bound_ports_has_loopback(getpid(), port->number);
        denials_file_post(refused->denials, slice_of(text));
    }
}

static void submit(struct refused_ports *refused)
{
    if (!refused->job.is_pending && refused->submitted < refused->count) {
        refused->submitted = refused->count;
        disk_thread_submit(&refused->supervisor->disk, &refused->job);
    }
}

/* A listener on the host's side of a published port is keymoat's own. */
static bool is_forwarded(const struct refused_ports *refused, uint16_t number)
{
    FOR_EACH (port, refused->supervisor->setup.ports)
        if (port->outer == number || port->inner == number)
            return true;
    return false;
}

/* In the form of the worker's offers (request/offer.h). */
static void offer(struct supervisor *supervisor, uint16_t number)
{
    AUTO_FREE char *rule = mem_format(PORTS_RULE, number);
    AUTO_BUF struct buf call = {0};
    struct json_writer json = {.out = &call};

    buf_format(&call, "%s\n", rule);
    json_begin_object(&json, NULL);
    json_write_string(&json, "request", rule);
    json_write_string(&json, "denied", reason_info(REASON_HOST_NOT_ALLOWED)->name);
    json_write_string(&json, "allow_host", rule);
    json_end_object(&json);
    questions_add(&supervisor->questions, buf_slice(&call), false, -1);
}

static bool on_explained(struct disk_job *job, UNUSED struct error *error)
{
    struct refused_ports *refused = CONTAINER_OF(job, struct refused_ports, job);
    bool may_offer = refused->supervisor->policy->is_live && sandbox_init(refused->sandbox);

    for (; refused->offered < refused->explained; refused->offered++) {
        const struct refused_port *port = &refused->ports[refused->offered];

        if (may_offer && port->is_hosts && !is_forwarded(refused, port->number))
            offer(refused->supervisor, port->number);
    }
    submit(refused);
    return true;
}

static bool is_new(const struct refused_ports *refused, uint16_t number)
{
    for (size_t i = 0; i < refused->count; i++)
        if (refused->ports[i].number == number)
            return false;
    return true;
}

static bool on_refusals(void *owner, UNUSED struct error *error)
{
    struct refusal_watcher *source = owner;
    struct refused_ports *refused = source->owner;
    uint16_t number;

    for (int i = 0; i < REFUSALS_PER_TURN && refused->count < REFUSED_PORTS_MAX &&
                    refusals_take(source->watcher.fd, source->family, &number);
         i++)
        if (number && is_new(refused, number) && !is_forwarded(refused, number))
            refused->ports[refused->count++].number = number;
    if (refused->count == REFUSED_PORTS_MAX)
        source->watcher.events = 0;
    submit(refused);
    return true;
}

void refused_ports_open(struct refused_ports *refused, struct supervisor *supervisor,
                        const struct sandbox *sandbox, int denials)
{
    *refused = (struct refused_ports){supervisor, sandbox, denials, sandbox_init(sandbox),
                                      .job = {.work = explain, .done = on_explained}};
    for (size_t i = 0; i < COUNT_OF(refused->watchers); i++) {
        struct refusal_watcher *source = &refused->watchers[i];
        sa_family_t family = i == 0 ? AF_INET : AF_INET6;
        int fd = sandbox_refusals(sandbox, family);

        *source = (struct refusal_watcher){{fd, POLLIN, on_refusals, source}, family, refused};
        if (refusals_filter(fd, family))
            poll_loop_add(&supervisor->loop, &source->watcher);
    }
}

void refused_ports_close(struct refused_ports *refused)
{
    struct error ignored;

    if (!refused->supervisor)
        return;
    for (size_t i = 0; i < COUNT_OF(refused->watchers); i++)
        on_refusals(&refused->watchers[i], &ignored);
    for (const struct refused_port *port = refused->ports; port < refused->ports + refused->count;
         port++)
        if (port->is_hosts && !is_forwarded(refused, port->number))
            print_line(PRINT_NOTICE,
                       "the command tried localhost:%u, where only the host listens; to permit "
                       "it: " REMEDY,
                       port->number, port->number, port->number);
}
