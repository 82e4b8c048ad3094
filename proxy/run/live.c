#include "run/live.h"

#include <time.h>
#include <unistd.h>

static bool describe(void *owner, struct control_request *request, UNUSED struct error *error)
{
    const struct live *live = owner;

    buf_add(&request->reply, buf_slice(&live->description));
    return true;
}

void live_open(struct live *live, struct supervisor *supervisor, const char *working_folder,
               char *const *command)
{
    *live = (struct live){.supervisor = supervisor};
    pack_number(&live->description, (uint64_t)getpid());
    pack_number(&live->description, (uint64_t)time(NULL));
    pack_string(&live->description, supervisor->store);
    pack_string(&live->description, working_folder);
    pack_string(&live->description, command[0]);
    control_server_add(&supervisor->control,
                       (struct control_handler){CONTROL_DESCRIBE, describe, live});
    control_server_open(&supervisor->control, supervisor);
}

void live_close(struct live *live)
{
    buf_free(&live->description);
}
