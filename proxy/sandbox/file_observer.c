#include "sandbox/file_observer.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "base/bounds.h"
#include "base/file.h"
#include "redact/secret_files.h"
#include "sandbox/call_path.h"

#define AUTO_CALL_PATH CLEANUP(call_path_close)

struct observation {
    struct file_observer *observer;
    struct notified_call call;
    uint64_t time_ns;
};

int file_observer_open(struct file_observer *observer, const struct plan *plan,
                       const struct exec_sessions *sessions)
{
    int ends[2];

    *observer = (struct file_observer){plan, sessions, .listener = -1, .reports = -1};
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) != 0)
        return -1;
    observer->reports = ends[1];
    return ends[0];
}

static void report_at(const struct observation *seen, enum file_call_kind kind, const char *path,
                      const struct call_path *found, const struct file_identity *file)
{
    struct file_call call = {
        .time_ns = seen->time_ns,
        .thread = seen->call.thread,
        .number = seen->call.number,
        .kind = kind,
        .path_size = (uint32_t)strlen(path) + 1,
    };

    if (found && file) {
        call.folder = file_identify(found->folder, "", AT_EMPTY_PATH, NULL);
        call.file = *file;
    }
    buf_add(&seen->observer->unsent, (struct slice){(const char *)&call, sizeof(call)});
    buf_add(&seen->observer->unsent, (struct slice){path, call.path_size});
}

/* `found` and `file` may be NULL. */
static void report(const struct observation *seen, enum file_call_kind kind,
                   const struct call_path *found, const struct file_identity *file)
{
    report_at(seen, kind, found ? found->path : "", found, file);
}

static bool find(const struct observation *seen, struct call_path *found,
                 struct notified_path argument, bool follows_link)
{
    if (call_path_open(found, seen->call.thread, argument, follows_link))
        return true;
    if (errno == EPERM && !seen->observer->has_reported_unreadable) {
        seen->observer->has_reported_unreadable = true;
        report(seen, FILE_CALL_UNOBSERVED, NULL, NULL);
    }
    return false;
}

static bool is_hosts_and_writable(const struct plan *plan, const struct call_path *found)
{
    return !found->is_cut && !found->is_mount_point &&
           view_is_writable(view_at(&plan->view, found->path));
}

static bool has_secret_name(const struct plan *plan, const char *path)
{
    FOR_EACH (pattern, plan->reported_names)
        if (fnmatch(*pattern, path_name(path), FNM_NOESCAPE) == 0)
            return true;
    return secret_file_kind(path) != SECRET_FILE_NONE;
}

static bool may_be_secret(const struct plan *plan, const struct call_path *found)
{
    return has_secret_name(plan, found->path) && is_hosts_and_writable(plan, found);
}

/* Nearly every call is on an ordinary name in a folder of the view, and needs no closer look. */
static bool is_ordinary(const struct observation *seen)
{
    const struct plan *plan = seen->observer->plan;
    char path[PATH_MAX];

    if (!call_path_guess(path, seen->call.thread, seen->call.target) || has_secret_name(plan, path))
        return false;

    const struct view_entry *entry = view_at(&plan->view, path);

    return entry && entry->kind != VIEW_EMPTY && entry->kind != VIEW_READ &&
           strcmp(entry->path, path) != 0;
}

/* Whether it is in the rest of the checkout, for a run in a subfolder. */
static bool is_in_checkout_copy(const struct plan *plan, const struct call_path *found)
{
    const struct view_entry *entry = view_at(&plan->view, found->path);

    return view_is_substitute(entry) && plan->folder && path_is_within(plan->folder, entry->path);
}

/* Whether a new name would be in one of the read-only folders that lead to the project. */
static bool is_beside_project(const struct plan *plan, const struct call_path *found)
{
    size_t folder_len = (size_t)(path_name(found->path) - found->path);

    if (is_in_checkout_copy(plan, found))
        return true;
    if (found->file.mode || !plan->folder || strncmp(found->path, plan->folder, folder_len) != 0)
        return false;

    const struct view_entry *entry = view_at(&plan->view, found->path);

    return !entry || entry->kind == VIEW_EMPTY;
}

/* git does not count on making or removing a folder. */
static void report_beside_project(const struct observation *seen, const struct call_path *found)
{
    struct file_observer *observer = seen->observer;

    if (is_in_checkout_copy(observer->plan, found) && !S_ISDIR(found->file.mode))
        observer->refused_threads[observer->refused_count++ % REFUSED_THREADS_MAX] =
            seen->call.thread;
    report(seen, FILE_CALL_BESIDE_PROJECT, found, NULL);
}

static bool refuses_index(const struct observation *seen, const struct call_path *source)
{
    struct file_observer *observer = seen->observer;

    if (strcmp(path_name(source->path), "index.lock") != 0)
        return false;
    for (size_t i = 0; i < REFUSED_THREADS_MAX; i++) {
        if (observer->refused_threads[i] == seen->call.thread) {
            observer->refused_threads[i] = 0;
            observer->refuses_call = true;
        }
    }
    return observer->refuses_call;
}

static bool is_pinned(const struct plan *plan, const struct call_path *found)
{
    FOR_EACH (entry, plan->view)
        if (entry->kind == VIEW_PIN && strcmp(entry->path, found->path) == 0)
            return true;
    return false;
}

static bool has_entries(const struct call_path *found)
{
    DIR *folder = opendir(found->path);
    unsigned count = 0;

    while (folder && count <= 2 && readdir(folder))
        count++;
    if (folder)
        closedir(folder);
    return count > 2;
}

/* Python tries to keep what it compiles beside each module, and does not mind if it cannot. */
static void report_if_read_only(const struct observation *seen, const struct call_path *found)
{
    const struct view_entry *entry = view_at(&seen->observer->plan->view, found->path);

    if (entry && entry->kind == VIEW_READ && !strstr(found->path, "/__pycache__"))
        report_at(seen, FILE_CALL_READ_ONLY, entry->path, NULL, NULL);
}

static void observe_write(const struct observation *seen, uint64_t flags)
{
    const struct plan *plan = seen->observer->plan;
    AUTO_CALL_PATH struct call_path found;

    if (!find(seen, &found, seen->call.target, !(flags & (O_EXCL | O_NOFOLLOW))))
        return;

    bool can_open = found.file.mode ? !(flags & O_EXCL) : flags & O_CREAT;

    if (is_beside_project(plan, &found))
        report_beside_project(seen, &found);
    else if (can_open && may_be_secret(plan, &found))
        report(seen, FILE_CALL_WRITE, &found, &found.file);
    else if (can_open)
        report_if_read_only(seen, &found);
}

static void observe_open_how(const struct observation *seen)
{
    uint64_t flags = O_WRONLY; /* if they cannot be read, nor can the path, and that is reported */

    call_read_memory(seen->call.thread, seen->call.flags, &flags, sizeof(flags));
    if (flags & (O_ACCMODE | O_CREAT | O_TRUNC))
        observe_write(seen, flags);
}

/* The call takes a name from the file that has it. False if that must fail. */
static bool lose_name(const struct observation *seen, const struct call_path *found)
{
    const struct plan *plan = seen->observer->plan;

    if (!found->file.mode || found->is_cut)
        return true;
    if (is_in_checkout_copy(plan, found)) {
        report_beside_project(seen, found);
        return false;
    }
    if (found->is_mount_point || (seen->call.kind == NOTIFIED_RENAME && is_pinned(plan, found))) {
        report(seen, FILE_CALL_MOUNT_POINT, found, NULL);
        return false;
    }
    if (may_be_secret(plan, found))
        report(seen, FILE_CALL_REMOVE, found, &found->file);
    return true;
}

/* A folder counts whatever its name, since it may hold secret files. */
static void gain_name(const struct observation *seen, const struct call_path *found,
                      const struct file_identity *file)
{
    const struct plan *plan = seen->observer->plan;

    if (!file->mode || file_is_same(file, &found->file))
        return;
    if (is_beside_project(plan, found))
        report_beside_project(seen, found);
    else if (S_ISDIR(file->mode) ? is_hosts_and_writable(plan, found) : may_be_secret(plan, found))
        report(seen, FILE_CALL_RENAME, found, file);
}

/* Here and in a rename the source is examined first. Otherwise a call that gives a file its own
 * name could seem to bring one that the user has made between the two looks. */
static void observe_link(const struct observation *seen)
{
    const struct file_identity source = call_path_identify(seen->call.thread, seen->call.source,
                                                           seen->call.flags & AT_SYMLINK_FOLLOW);
    AUTO_CALL_PATH struct call_path target;

    if (find(seen, &target, seen->call.target, false) && !target.file.mode)
        gain_name(seen, &target, &source);
}

static void observe_rename(const struct observation *seen)
{
    AUTO_CALL_PATH struct call_path source;

    if (!find(seen, &source, seen->call.source, false) || source.is_cut || !source.file.mode ||
        refuses_index(seen, &source))
        return;

    AUTO_CALL_PATH struct call_path target;

    if (!find(seen, &target, seen->call.target, false) ||
        (target.file.mode && seen->call.flags & RENAME_NOREPLACE) || !lose_name(seen, &source) ||
        !lose_name(seen, &target))
        return;
    gain_name(seen, &target, &source.file);
    if (seen->call.flags & RENAME_EXCHANGE)
        gain_name(seen, &source, &target.file);
}

/* git tries to remove each folder above a file that it has removed, and expects most to fail. */
static void observe_remove(const struct observation *seen)
{
    AUTO_CALL_PATH struct call_path found;

    if (find(seen, &found, seen->call.target, false) &&
        !(found.is_mount_point && S_ISDIR(found.file.mode) && has_entries(&found)))
        lose_name(seen, &found);
}

static void observe(const struct observation *seen)
{
    if (seen->call.kind != NOTIFIED_RENAME && is_ordinary(seen)) /* a rename may be of a folder */
        return;
    switch (seen->call.kind) {
    case NOTIFIED_OPEN:
        observe_write(seen, seen->call.flags);
        break;
    case NOTIFIED_OPEN_HOW:
        observe_open_how(seen);
        break;
    case NOTIFIED_MAKE:
        observe_write(seen, O_CREAT | O_EXCL);
        break;
    case NOTIFIED_LINK:
        observe_link(seen);
        break;
    case NOTIFIED_RENAME:
        observe_rename(seen);
        break;
    case NOTIFIED_REMOVE:
        observe_remove(seen);
        break;
    }
}

struct pollfd file_observer_source(const struct file_observer *observer)
{
    return buf_len(&observer->unsent) ? (struct pollfd){.fd = observer->reports, .events = POLLOUT}
                                      : (struct pollfd){.fd = observer->listener, .events = POLLIN};
}

static uint64_t time_now_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static void stamp_pipe(struct file_observer *observer, uint64_t time_ns)
{
    const struct timespec time = {(time_t)(time_ns / 1000000000), (long)(time_ns % 1000000000)};

    observer->stamp_ns = time_ns;
    futimens(observer->reports, (struct timespec[]){time, time});
}

/* keymoat must hear of a call before it sees the effect. So while the pipe is full, calls wait. */
static bool flush(struct file_observer *observer)
{
    struct slice bytes = buf_slice(&observer->unsent);
    ssize_t count = bytes.len ? write(observer->reports, bytes.ptr, bytes.len) : 0;

    if (count > 0)
        observer->stamp_ns = 0; /* the write may have set the time back */
    if (count >= 0 || errno != EAGAIN)
        buf_consume(&observer->unsent, count >= 0 ? (size_t)count : bytes.len);
    return !buf_len(&observer->unsent);
}

void file_observer_start(struct file_observer *observer)
{
    observer->listener = observer->plan->is_unobserved ? -1 : seccomp_listener_open();
    if (observer->listener >= 0)
        return;

    /* Unobserved, the workload may be making a call at any time. */
    report(&(struct observation){.observer = observer}, FILE_CALL_UNOBSERVED, NULL, NULL);
    flush(observer);
    stamp_pipe(observer, INT64_MAX);
}

void file_observer_step(struct file_observer *observer)
{
    struct observation seen = {.observer = observer};

    if (!buf_len(&observer->unsent)) {
        if (!seccomp_listener_receive(observer->listener, &seen.call))
            return;
        observer->waiting_call = seen.call.id;
        observer->refuses_call = false;
        seen.time_ns = time_now_ns();
        if (!exec_sessions_have(observer->sessions, seen.call.thread))
            observe(&seen);
    }
    if (!flush(observer))
        return;

    /* The time is set a little ahead, so that most calls of a burst need not set it. */
    uint64_t now_ns = time_now_ns();

    if (now_ns >= observer->stamp_ns)
        stamp_pipe(observer, now_ns + CALL_STAMP_MS * UINT64_C(1000000));
    if (observer->refuses_call)
        seccomp_listener_fail(observer->listener, observer->waiting_call, EROFS);
    else
        seccomp_listener_continue(observer->listener, observer->waiting_call);
}
