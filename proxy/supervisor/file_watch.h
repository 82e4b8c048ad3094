/* Noticing that the files behind units have changed, on a thread of its own. */
#pragma once

#include "base/disk_thread.h"
#include "config/tenant_folder.h"
#include "supervisor/poll_loop.h"
#include "supervisor/units.h"

struct file_watch {
    /* The caller sets these. */
    struct units *units;
    poll_handler *looked; /* called after each look, which may have made units due */
    void *owner;
    const char *folder; /* --policy-dir, or NULL */

    struct folder_listing listing; /* of that folder, for `looked` */

    struct disk_thread thread;
    struct watcher thread_finished;
    struct poll_timer timer;
    struct disk_job job;
    bool is_hurried;

    /* While the job is pending. */
    VEC(struct version *) versions; /* the latest of each unit */
    struct hash_table files;        /* their inputs, each once, since tenants share many */
};

MUST_USE bool file_watch_open(struct file_watch *watch, struct poll_loop *loop,
                              struct error *error);

/* From `looked`, once units have been added: take a first look at their files without waiting. */
void file_watch_hurry(struct file_watch *watch);
void file_watch_close(struct file_watch *watch);
