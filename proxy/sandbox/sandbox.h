/* Running a command where its only way out is a set of listening sockets that the caller holds. */
#pragma once

#include <sys/socket.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/mem.h"
#include "base/resource_limits.h"
#include "base/slice.h"
#include "net/listeners.h"
#include "sandbox/view.h"

/* A folder of keymoat's own, which exists only inside and is read-only there. */
#define SANDBOX_FOLDER "/run/keymoat"

/* A file that the workload can read, and the holder of the listeners can write. */
#define SANDBOX_DENIALS SANDBOX_FOLDER "/denials"

/* The workload's TMPDIR. */
#define SANDBOX_TMPDIR "/run/tmp"

/* Where the view must show the folder that holds its copies. */
#define SANDBOX_COPIES "/run/copies"

/* Files of the plan in this folder can be written. They are in memory, and last for one run. */
#define SANDBOX_HOME_FILES "/run/seeds"

/* A file for the workload, at an absolute path, and read-only unless it is in SANDBOX_HOME_FILES.
 * It takes the place of any file or link that is there, and the host sees no change. A script can
 * be run. */
struct sandbox_file {
    char *path;
    struct slice content;
};

/* What confines a workload. */
struct sandbox_frame {
    struct view view; /* finished, and with the system's folders in it */
    struct resource_limits limits;
    bool best_effort; /* see waiver.h */
};

/* What it is given. */
struct sandbox_plan {
    char *const *command;     /* NULL-terminated */
    struct strings variables; /* NAME=value: the workload's whole environment */
    VEC(struct sandbox_file) files;
    struct strings reported_names; /* borrowed: fnmatch() patterns, see file_observer.h */
    const char *folder;            /* the working folder; NULL for the root */
    bool nested;                   /* the workload may make mounts, so it goes without Landlock */
    bool is_unobserved;            /* see file_observer.h */
    bool lists_machine;  /* the policy has the machine's name, so that must not stay inside */
    bool forwards_ports; /* see sandbox_inside_sockets() */
};

/* What keymoat holds of a sandbox, besides its listeners. Any but the pipe may be -1. */
enum sandbox_handle {
    HANDLE_TERMINAL,
    HANDLE_INSIDE_SOCKETS,
    HANDLE_FILE_CALLS,
    HANDLE_REFUSALS4,
    HANDLE_REFUSALS6,
    HANDLE_COUNT
};

struct sandbox;

/* Begin on what every sandbox needs, which goes on while the caller works out its plan. If the
 * calling thread ends, so does everything inside. The command inherits the signal mask, ignored
 * signals and resource limits that the caller has now. */
MUST_USE struct sandbox *sandbox_new(struct error *error);

/* Two further stages, in this order. Each goes on while the caller does something else. */
void sandbox_lay_out(struct sandbox *sandbox, const struct sandbox_frame *frame);
MUST_USE bool sandbox_send_plan(struct sandbox *sandbox, const struct sandbox_plan *plan,
                                struct error *error);

/* Wait until it is finished and has been checked. The command is not started. The listeners become
 * the caller's. */
MUST_USE bool sandbox_await(struct sandbox *sandbox, struct listeners *listeners,
                            struct error *error);

/* Have init run a further command, for whoever has the other end of the stream socket `channel`. */
MUST_USE bool sandbox_exec(struct sandbox *sandbox, int channel, struct error *error);

/* For that other end, which it takes. The result stands for `command` alone, and is as after
 * sandbox_await(). Call sandbox_reap() once there are no more messages; if the run has ended first,
 * sandbox_killed_by() says SIGKILL. */
MUST_USE struct sandbox *sandbox_join(int channel, char *const *command, struct error *error);

/* What it does without, for waiver_take(). */
struct slice sandbox_waivers(const struct sandbox *sandbox);

/* The master of the private terminal, which becomes the caller's. -1 if none of descriptors 0 to 2
 * is a terminal. */
MUST_USE int sandbox_take_terminal(struct sandbox *sandbox);

/* The queue of inside_sockets.h, if the plan forwards ports. */
int sandbox_inside_sockets(const struct sandbox *sandbox);

/* The socket of netns/refusals.h for that family, or -1. */
int sandbox_refusals(const struct sandbox *sandbox, sa_family_t family);

/* The pipe of file_call.h. If nobody reads it, the workload will come to wait. */
int sandbox_file_calls(const struct sandbox *sandbox);

/* Whether the command is in the foreground of the private terminal. At first it is not. */
void sandbox_set_foreground(struct sandbox *sandbox, bool foreground);

/* Start the command. */
MUST_USE bool sandbox_start(struct sandbox *sandbox, struct error *error);

/* Its first process, as the caller sees it; or 0 once that has ended. */
pid_t sandbox_init(const struct sandbox *sandbox);

/* Signal the command; or its whole job, as a terminal does. */
void sandbox_signal(struct sandbox *sandbox, int signal);
void sandbox_signal_job(struct sandbox *sandbox, int signal);

/* When this descriptor is readable, call sandbox_receive(). That returns the signal that has
 * stopped the command, 0 for other news, and -1 once there will be no more. */
int sandbox_message_fd(const struct sandbox *sandbox);
int sandbox_receive(struct sandbox *sandbox);

/* Call on SIGCHLD. True once the command has ended and nothing is left inside; `status` is then
 * what keymoat should exit with. */
MUST_USE bool sandbox_reap(struct sandbox *sandbox, int *status);
bool sandbox_timed_out(const struct sandbox *sandbox);

/* The signal that ended init itself, or 0. */
int sandbox_killed_by(const struct sandbox *sandbox);

/* Both end whatever still runs inside. */
void sandbox_end(struct sandbox *sandbox);
void sandbox_free(struct sandbox *sandbox);
