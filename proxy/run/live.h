/* What a live run does for its owner, who asks by the control socket (ipc/control.h). */
#pragma once

#include "supervisor/state.h"

/* Zeroed, the run is sealed. */
struct live {
    struct supervisor *supervisor;
    struct buf description; /* the reply to CONTROL_DESCRIBE */
};

/* Call it before the supervisor's loop is opened, so that the socket is there when the command
 * starts. */
void live_open(struct live *live, struct supervisor *supervisor, const char *working_folder,
               char *const *command);
void live_close(struct live *live);
