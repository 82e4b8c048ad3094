#include "run/file_upkeep.h"

#include <sys/epoll.h>
#include <sys/timerfd.h>

#include "audit/record.h"
#include "base/bounds.h"
#include "base/escape.h"
#include "base/file.h"
#include "base/print.h"
#include "net/loop.h"
#include "request/denials_file.h"
#include "run/file_hints.h"
#include "run/parent_folder.h"

static bool poll_for(const struct file_upkeep *upkeep, int fd)
{
    return epoll_ctl(upkeep->events.fd, EPOLL_CTL_ADD, fd,
                     &(struct epoll_event){EPOLLIN, {.fd = fd}}) == 0;
}

/* Setting the timer also makes it unreadable again. */
static bool wake_in(const struct file_upkeep *upkeep, uint64_t us)
{
    const struct itimerspec setting = {
        .it_value = {(time_t)(us / 1000000), (long)(us % 1000000) * 1000 + 1}};

    return timerfd_settime(upkeep->timer, 0, &setting, NULL) == 0;
}

static void print_exposed(const char *path)
{
    print_line(PRINT_ERROR,
               "warning: %s was saved during the run, and could be reached until it was protected",
               path);
}

/* If the run is stopping, `error` has the reason already. */
static bool log_exposures(struct file_upkeep *upkeep, bool goes_on, struct error *error)
{
    const struct strings *exposed = &upkeep->view_update.exposed;
    struct error unlogged;

    if (upkeep->exposures_logged == exposed->count)
        return goes_on;
    for (; upkeep->exposures_logged < exposed->count; upkeep->exposures_logged++) {
        audit_record_exposure(upkeep->supervisor->log, exposed->items[upkeep->exposures_logged]);
        if (goes_on)
            print_exposed(exposed->items[upkeep->exposures_logged]);
    }
    return audit_log_flush(upkeep->supervisor->log, goes_on ? error : &unlogged) && goes_on;
}

static char *explain(const struct file_plan *files, const struct refused_call *call)
{
    switch (call->kind) {
    case FILE_CALL_MOUNT_POINT:
        return file_hint_mount_point(files, call->path);
    case FILE_CALL_READ_ONLY:
        return file_hint_read_only(files, call->path);
    default:
        return file_hint_beside_project(files, call->path);
    }
}

static void post(const struct file_upkeep *upkeep, const char *text)
{
    AUTO_BUF struct buf printable = {0};

    escape_printable(&printable, slice_of(text));
    denials_file_post(upkeep->denials, buf_slice(&printable));
}

static void explain_refusals(struct file_upkeep *upkeep, bool is_running)
{
    const struct own_files *own = &upkeep->view_update.own;

    while (upkeep->refusals_explained < own->refused.count) {
        const struct refused_call *call = &own->refused.items[upkeep->refusals_explained++];
        AUTO_FREE char *text = explain(upkeep->files, call);

        if (!text)
            continue;

        /* Many tools try to write beside their programs, and do without. */
        if (call->kind == FILE_CALL_READ_ONLY)
            view_builder_omit(&upkeep->files->builder, mem_strdup(text), true);
        else
            strings_add(&upkeep->explanations, text);
        if (is_running)
            post(upkeep, text);
    }
}

/* Whether there is anything to do. The end of init's pipe alone must not start the folder watch,
 * which is slow to close; and once the sandbox has ended, nothing is polled again. */
static bool take_events(const struct file_upkeep *upkeep)
{
    struct epoll_event ready[3];
    int count = epoll_wait(upkeep->events.fd, ready, COUNT_OF(ready), 0);
    bool has_work = false;

    for (int i = 0; i < count; i++) {
        if (sandbox_init(upkeep->sandbox) && !(ready[i].events & EPOLLHUP))
            has_work = true;
        else
            epoll_ctl(upkeep->events.fd, EPOLL_CTL_DEL, ready[i].data.fd, NULL);
    }
    return has_work;
}

static void keep_checkout_up(struct file_plan *files, bool is_due)
{
    checkout_keep_up(&files->checkout, &files->builder.view, files->protection.snapshot.folder,
                     is_due);
}

static bool step(struct file_upkeep *upkeep, struct error *error)
{
    struct view_update *view_update = &upkeep->view_update;
    uint64_t now_us = clock_us();
    bool is_due = now_us >= upkeep->due_us;

    if (is_due)
        upkeep->due_us = now_us + WATCH_PERIOD_MS * UINT64_C(1000);
    if (!log_exposures(upkeep, view_update_turn(view_update, is_due, error), error))
        return false;
    explain_refusals(upkeep, true);
    keep_checkout_up(upkeep->files, is_due);
    if (!upkeep->polls_folders && view_update->watch.events >= 0)
        upkeep->polls_folders = poll_for(upkeep, view_update->watch.events);
    return wake_in(upkeep, view_update->has_open_calls ? CLAIM_CHECK_MS * UINT64_C(1000)
                                                       : upkeep->due_us - now_us) ||
           error_errno(error, "cannot watch the project's files");
}

static void work(struct disk_job *job)
{
    struct file_upkeep *upkeep = CONTAINER_OF(job, struct file_upkeep, job);

    upkeep->goes_on = step(upkeep, &upkeep->failure);
}

static bool on_done(struct disk_job *job, struct error *error)
{
    struct file_upkeep *upkeep = CONTAINER_OF(job, struct file_upkeep, job);

    upkeep->events.events = POLLIN;
    return upkeep->goes_on || error_set(error, "%s", upkeep->failure.text);
}

static bool on_events(void *owner, UNUSED struct error *error)
{
    struct file_upkeep *upkeep = owner;

    if (take_events(upkeep)) {
        upkeep->events.events = 0;
        disk_thread_submit(&upkeep->supervisor->disk, &upkeep->job);
    }
    return true;
}

bool file_upkeep_open(struct file_upkeep *upkeep, struct error *error)
{
    struct file_plan *files = upkeep->files;
    int calls = sandbox_file_calls(upkeep->sandbox);

    upkeep->view_update = (struct view_update){.protection = &files->protection,
                                               .builder = &files->builder,
                                               .denials = &files->denials,
                                               .is_nested = files->nested,
                                               .is_attended = upkeep->is_attended};
    view_update_prepare(&upkeep->view_update, sandbox_init(upkeep->sandbox), calls);
    keep_checkout_up(files, true);
    FOR_EACH (omission, files->builder.omissions)
        post(upkeep, omission->text);
    FOR_EACH (notice, files->home_setup.user.notices)
        post(upkeep, *notice);
    upkeep->start_time = time(NULL);
    upkeep->job = (struct disk_job){.work = work, .done = on_done};
    upkeep->events = (struct watcher){epoll_create1(EPOLL_CLOEXEC), POLLIN, on_events, upkeep};
    poll_loop_add(&upkeep->supervisor->loop, &upkeep->events);
    upkeep->timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
    return (upkeep->events.fd >= 0 && upkeep->timer >= 0 && poll_for(upkeep, upkeep->timer) &&
            poll_for(upkeep, calls) && wake_in(upkeep, WATCH_DELAY_MS * UINT64_C(1000))) ||
           error_errno(error, "cannot watch the project's files");
}

static void report_secret_files(const struct view_update *view_update)
{
    /* What was said during the run may have been drawn over. */
    FOR_EACH (path, view_update->exposed)
        if (view_update->is_attended)
            print_exposed(*path);
    FOR_EACH (path, view_update->unattributed)
        print_line(PRINT_ERROR,
                   "keymoat could not see who made %s; if the command did, add --write %s", *path,
                   shell_word_of(*path).text);
    FOR_EACH (path, view_update->shown)
        if (path - view_update->shown.items < REPORT_LINES_MAX && !file_is_absent(*path))
            print_line(PRINT_NOTICE,
                       "%s is the command's own, and was left readable; the next run masks it",
                       *path);
}

void file_upkeep_close(struct file_upkeep *upkeep)
{
    if (!upkeep->files)
        return;
    own_files_receive(&upkeep->view_update.own);
    explain_refusals(upkeep, false);
    report_secret_files(&upkeep->view_update);
    for (size_t i = 0; i < upkeep->explanations.count && i < REPORT_LINES_MAX; i++)
        print_line(PRINT_NOTICE, "%s", upkeep->explanations.items[i]);
    parent_folder_report(&upkeep->files->builder, &upkeep->files->home, upkeep->start_time);
    strings_free(&upkeep->explanations);
    view_update_free(&upkeep->view_update);
    fd_close(&upkeep->events.fd);
    fd_close(&upkeep->timer);
}
