/* The control socket, by which its owner speaks to a running keymoat. Each has one, named by its
 * run's id, in a folder of the state folder that no workload can see. A connection carries one
 * message (message.h) each way. This is the protocol and the client's side;
 * supervisor/control_server.h is the other. */
#pragma once

#include <sys/un.h>

#include "base/pack.h"
#include "ipc/message.h"

#define CONTROL_FOLDER "control"

/* Each reply begins with why the request was refused, or NULL. These comments say what follows. */
enum control_type {
    /* The reply has a count, and for each question its id, when it was asked, and its JSON. */
    CONTROL_LIST_QUESTIONS = 'q',

    /* An id, and an answer as in monitor_call.h. It is refused if that question is no longer
     * waiting. */
    CONTROL_ANSWER = 'a',

    /* For a gateway: a listener's role and name, the caller's command, and 1 for --take-over. The
     * reply has that socket; or the text of an objection; or nothing, if it has no such socket.
     * The caller sends a byte once it serves. */
    CONTROL_TAKE_OVER = 't',

    /* Only a live run takes the rest. */

    /* The reply has its process id, when it began, its working folder, and its program. */
    CONTROL_DESCRIBE = 'd',

    /* The text of an --allow, and 1 if it is for one request. The reply comes once it is in force.
     */
    CONTROL_ALLOW = 'w',

    /* PORT or HOST_PORT:PORT. */
    CONTROL_PUBLISH = 'p',

    /* A program's name, for the log, and a descriptor for sandbox_exec(). */
    CONTROL_EXEC = 'e',
};

/* The folder, or -1. */
MUST_USE int control_open_folder(const char *state_folder);

/* By way of a descriptor, as the state folder's path may be too long for an address. */
struct sockaddr_un control_address(int folder, const char *name);

/* Append the ids of the runs that have a control socket. */
void control_list_runs(const char *state_folder, struct strings *run_ids);

enum control_outcome {
    CONTROL_DONE,
    CONTROL_REFUSED,
    CONTROL_SILENT, /* that run is stopped */
    CONTROL_GONE,
};

/* Send `message`, and replace it with the reply. Any outcome but the first sets `error`. Unless
 * `connection` is NULL, the first leaves the socket there, for a request that goes on talking. */
MUST_USE enum control_outcome control_call(const char *state_folder, const char *run_id,
                                           struct message *message, int *connection,
                                           struct error *error);

/* For the server: begin a reply. `problem` is NULL unless the request is refused. */
void control_begin_reply(struct message *reply, const char *problem);

/* The words for CONTROL_SILENT. */
void control_explain_silence(const char *run_id, struct error *error);
