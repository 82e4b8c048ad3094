#include "confine/seccomp_listener.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/seccomp.h>
#include <sys/ioctl.h>

#include "confine/seccomp_filter.h"
#include "confine/seccomp_programs.h"

/* These are later than the headers that we build with: Linux 5.19 and 6.6. */
#define FLAG_WAIT_KILLABLE_RECV (1UL << 5)
#define IOCTL_SET_FLAGS         SECCOMP_IOW(4, __u64)
#define FLAG_SYNC_WAKE_UP       1UL

int seccomp_listener_open(void)
{
    /* With this flag, a signal cannot interrupt a call that has been received. */
    int listener = seccomp_program_install(
        &seccomp_listener_program, SECCOMP_FILTER_FLAG_NEW_LISTENER | FLAG_WAIT_KILLABLE_RECV);

    if (listener < 0 && errno == EINVAL)
        listener =
            seccomp_program_install(&seccomp_listener_program, SECCOMP_FILTER_FLAG_NEW_LISTENER);

    /* The caller and the listener then take turns on one CPU, which is several times faster. */
    if (listener >= 0)
        ioctl(listener, IOCTL_SET_FLAGS, FLAG_SYNC_WAKE_UP);
    return listener;
}

static const struct seccomp_form *find_form(const struct seccomp_data *data)
{
    for (const struct seccomp_notified *call = seccomp_notified_calls; call->abi; call++)
        if (call->number == data->nr && call->abi == data->arch)
            return &call->form;
    return NULL;
}

static struct notified_path path_argument(const struct seccomp_data *data, uint8_t folder,
                                          uint8_t path)
{
    return (struct notified_path){folder ? (int)data->args[folder - 1] : AT_FDCWD,
                                  path ? data->args[path - 1] : 0};
}

bool seccomp_listener_receive(int listener, struct notified_call *call)
{
    struct seccomp_notif request = {0};

    if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &request) != 0)
        return false;

    const struct seccomp_data *data = &request.data;
    const struct seccomp_form *form = find_form(data);

    if (!form) {
        seccomp_listener_continue(listener, request.id);
        return false;
    }
    *call = (struct notified_call){
        .id = request.id,
        .thread = (pid_t)request.pid,
        .number = data->nr,
        .kind = form->kind,
        .target = path_argument(data, form->folder, form->path),
        .source = path_argument(data, form->source_folder, form->source_path),
        .flags = form->flags ? data->args[form->flags - 1] : form->implied_flags,
    };
    return true;
}

void seccomp_listener_continue(int listener, uint64_t id)
{
    struct seccomp_notif_resp response = {.id = id, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE};

    ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &response);
}

void seccomp_listener_fail(int listener, uint64_t id, int cause)
{
    struct seccomp_notif_resp response = {.id = id, .error = -cause};

    ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &response);
}
