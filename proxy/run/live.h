/* What a live run does for its owner, who asks by the control socket (ipc/control.h). */
#pragma once

#include "supervisor/state.h"
#include "tty/prompt.h"

/* Zeroed, the run is sealed. */
struct live {
    struct supervisor *supervisor;
    struct buf description; /* the reply to CONTROL_DESCRIBE */
    struct prompt prompt;
};

/* Call it before the supervisor's loop is opened, so that the socket is there when the command
 * starts. */
void live_open(struct live *live, struct supervisor *supervisor, const char *working_folder,
               char *const *command);

/* From now on, questions are put to the person at this console. */
void live_attend(struct live *live, struct console *console);

void live_close(struct live *live);
