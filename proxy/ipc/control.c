#include "ipc/control.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/bounds.h"
#include "base/dir_walk.h"

int control_open_folder(const char *state_folder)
{
    AUTO_FREE char *path = mem_format("%s/" CONTROL_FOLDER, state_folder);

    return open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

struct sockaddr_un control_address(int folder, const char *name)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};

    snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/%.64s", folder, name);
    return address;
}

/* A name with a dot first is not listening yet. */
static bool add_run(void *run_ids, UNUSED const char *folder, const char *name,
                    UNUSED unsigned char type)
{
    if (name[0] != '.')
        strings_add(run_ids, name);
    return false;
}

void control_list_runs(const char *state_folder, struct strings *run_ids)
{
    AUTO_FREE char *path = mem_format("%s/" CONTROL_FOLDER, state_folder);

    dir_walk(path, 1, add_run, run_ids);
}

static enum message_progress transfer(int fd, short direction, struct message *message)
{
    enum message_progress progress;

    do
        progress = (direction == POLLOUT ? message_send : message_receive)(fd, message);
    while (progress == MESSAGE_WAITS &&
           poll(&(struct pollfd){fd, direction, 0}, 1, CONTROL_WAIT_MS) == 1);
    return progress;
}

static enum message_progress exchange(const char *state_folder, const char *run_id, int fd,
                                      struct message *message)
{
    AUTO_CLOSE int folder = control_open_folder(state_folder);
    struct sockaddr_un address = control_address(folder, run_id);

    if (connect(fd, (struct sockaddr *)&address, sizeof(address)) != 0) {
        if (errno == EAGAIN)
            return MESSAGE_WAITS;
        if (errno == ECONNREFUSED) /* its run was killed */
            unlinkat(folder, run_id, 0);
        return MESSAGE_BROKEN;
    }

    enum message_progress progress = transfer(fd, POLLOUT, message);

    if (progress != MESSAGE_DONE)
        return progress;
    message_clear(message);
    return transfer(fd, POLLIN, message);
}

void control_explain_silence(const char *run_id, struct error *error)
{
    error_set(error, "the run %s does not answer; if it is suspended, continue it", run_id);
}

enum control_outcome control_call(const char *state_folder, const char *run_id,
                                  struct message *message, int *connection, struct error *error)
{
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    enum message_progress progress = exchange(state_folder, run_id, fd, message);

    if (progress == MESSAGE_WAITS) {
        control_explain_silence(run_id, error);
        return CONTROL_SILENT;
    }
    if (progress == MESSAGE_BROKEN) {
        error_set(error, "the run %s has ended", run_id);
        return CONTROL_GONE;
    }

    struct unpacker in = {.rest = buf_slice(&message->body)};
    AUTO_FREE char *problem = unpack_string(&in, true);

    if (problem || in.has_failed) {
        error_set(error, "%s",
                  in.has_failed ? "that run is of another version of keymoat" : problem);
        return CONTROL_REFUSED;
    }
    buf_consume(&message->body, buf_len(&message->body) - in.rest.len);
    if (connection)
        *connection = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    if (!connection || *connection >= 0)
        return CONTROL_DONE;
    error_errno(error, "cannot stay connected to the run %s", run_id);
    return CONTROL_GONE;
}

void control_begin_reply(struct message *reply, const char *problem)
{
    *reply = (struct message){.type = 'r'};
    pack_string(&reply->body, problem);
}
