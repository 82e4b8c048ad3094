#include "confine/seccomp_listener.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "confine/seccomp_workload.h"

/* These are later than the headers that we build with: Linux 5.19 and 6.6. */
#define FLAG_WAIT_KILLABLE_RECV (1UL << 5)
#define IOCTL_SET_FLAGS         SECCOMP_IOW(4, __u64)
#define FLAG_SYNC_WAKE_UP       1UL

#define X32_BIT 0x40000000

/* Arguments are counted from 1, so that 0 means that the call has no such argument. */
static const struct syscall_form {
    const char *name;
    enum notified_kind kind;
    uint8_t folder, path, flags, source_folder, source_path;
    unsigned implied_flags;
} forms[] = {
    {"openat", NOTIFIED_OPEN, .folder = 1, .path = 2, .flags = 3},
    {"open", NOTIFIED_OPEN, .path = 1, .flags = 2},
    {"creat", NOTIFIED_OPEN, .path = 1, .implied_flags = O_WRONLY | O_CREAT},
    {"truncate", NOTIFIED_OPEN, .path = 1, .implied_flags = O_WRONLY},
    {"truncate64", NOTIFIED_OPEN, .path = 1, .implied_flags = O_WRONLY},
    {"openat2", NOTIFIED_OPEN_HOW, .folder = 1, .path = 2, .flags = 3},
    {"mkdir", NOTIFIED_MAKE, .path = 1},
    {"mkdirat", NOTIFIED_MAKE, .folder = 1, .path = 2},
    {"mknod", NOTIFIED_MAKE, .path = 1},
    {"mknodat", NOTIFIED_MAKE, .folder = 1, .path = 2},
    {"symlink", NOTIFIED_MAKE, .path = 2},
    {"symlinkat", NOTIFIED_MAKE, .folder = 2, .path = 3},
    {"link", NOTIFIED_LINK, .source_path = 1, .path = 2},
    {"linkat", NOTIFIED_LINK, .source_folder = 1, .source_path = 2, .folder = 3, .path = 4,
     .flags = 5},
    {"rename", NOTIFIED_RENAME, .source_path = 1, .path = 2},
    {"renameat", NOTIFIED_RENAME, .source_folder = 1, .source_path = 2, .folder = 3, .path = 4},
    {"renameat2", NOTIFIED_RENAME, .source_folder = 1, .source_path = 2, .folder = 3, .path = 4,
     .flags = 5},
    {"unlink", NOTIFIED_REMOVE, .path = 1},
    {"unlinkat", NOTIFIED_REMOVE, .folder = 1, .path = 2, .flags = 3},
    {"rmdir", NOTIFIED_REMOVE, .path = 1, .implied_flags = AT_REMOVEDIR},
};

static bool add_rules(scmp_filter_ctx filter, const struct syscall_form *form)
{
    static const unsigned writing_flags[] = {O_WRONLY, O_RDWR, O_CREAT, O_TRUNC};
    int number = seccomp_syscall_resolve_name(form->name);

    if (form->kind != NOTIFIED_OPEN || !form->flags)
        return seccomp_rule_add(filter, SCMP_ACT_NOTIFY, number, 0) == 0;
    for (size_t i = 0; i < COUNT_OF(writing_flags); i++)
        if (seccomp_rule_add(filter, SCMP_ACT_NOTIFY, number, 1,
                             SCMP_CMP(form->flags - 1U, SCMP_CMP_MASKED_EQ, writing_flags[i],
                                      writing_flags[i])) != 0)
            return false;
    return true;
}

/* libseccomp 2.5 cannot pass FLAG_WAIT_KILLABLE_RECV, so it only compiles the program. */
void seccomp_listener_compile(struct buf *program)
{
    AUTO_CLOSE int fd = memfd_create("filter", MFD_CLOEXEC);
    scmp_filter_ctx filter = NULL;
    bool is_compiled = fd >= 0 && seccomp_workload_new_filter(&filter) == 0;

    /* A tree: the kernel tries the filter on every call's number as it loads. */
    is_compiled = is_compiled && seccomp_attr_set(filter, SCMP_FLTATR_CTL_OPTIMIZE, 2) == 0;
    for (size_t i = 0; is_compiled && i < COUNT_OF(forms); i++)
        is_compiled = add_rules(filter, &forms[i]);
    is_compiled = is_compiled && seccomp_export_bpf(filter, fd) == 0;
    seccomp_release(filter);
    if (!is_compiled || lseek(fd, 0, SEEK_SET) != 0 ||
        !fd_read_all(fd, BPF_MAXINSNS * sizeof(struct sock_filter), program))
        buf_free(program);
}

static int install(const struct buf *program, unsigned long flags)
{
    const struct sock_fprog filter = {
        (unsigned short)(buf_len(program) / sizeof(struct sock_filter)), (void *)program->data};

    return (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
                        SECCOMP_FILTER_FLAG_NEW_LISTENER | flags, &filter);
}

int seccomp_listener_open(const struct buf *program)
{
    /* With this flag, a signal cannot interrupt a call that has been received. */
    int listener = install(program, FLAG_WAIT_KILLABLE_RECV);

    if (listener < 0 && errno == EINVAL)
        listener = install(program, 0);

    /* The caller and the listener then take turns on one CPU, which is several times faster. */
    if (listener >= 0)
        ioctl(listener, IOCTL_SET_FLAGS, FLAG_SYNC_WAKE_UP);
    return listener;
}

static const struct syscall_form *find_form(const struct seccomp_data *data)
{
    static uint32_t known_abi;
    static int numbers[COUNT_OF(forms)];
    uint32_t abi =
        data->arch == SCMP_ARCH_X86_64 && data->nr & X32_BIT ? SCMP_ARCH_X32 : data->arch;

    for (size_t i = 0; abi != known_abi && i < COUNT_OF(forms); i++)
        numbers[i] = seccomp_syscall_resolve_name_arch(abi, forms[i].name);
    known_abi = abi;
    for (size_t i = 0; i < COUNT_OF(forms); i++)
        if (numbers[i] == data->nr)
            return &forms[i];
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
    const struct syscall_form *form = find_form(data);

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
