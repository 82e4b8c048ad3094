/* Explaining a connection to localhost that nothing inside took. It may have been meant for the
 * host's server. The workload is told so whether or not there is one, or it could list the host's
 * ports. The user is told only where there is, and in a live run is offered the port. */
#pragma once

#include "sandbox/sandbox.h"
#include "supervisor/state.h"

struct refusal_watcher {
    struct watcher watcher;
    sa_family_t family;
    struct refused_ports *owner;
};

/* Zeroed, it is closed. */
struct refused_ports {
    struct supervisor *supervisor;
    const struct sandbox *sandbox;
    int denials; /* see request/denials_file.h */
    pid_t init;  /* for the job */
    struct refusal_watcher watchers[2];
    struct disk_job job;

    /* The loop adds to `ports`. The job works on those from `explained` up to `submitted`. */
    struct refused_port {
        uint16_t number;
        bool is_hosts;
    } ports[REFUSED_PORTS_MAX];
    size_t offered, explained, submitted, count;
};

/* Call it once the command has started. */
void refused_ports_open(struct refused_ports *refused, struct supervisor *supervisor,
                        const struct sandbox *sandbox, int denials);

/* Tell the user. The disk thread must have been closed. */
void refused_ports_close(struct refused_ports *refused);
