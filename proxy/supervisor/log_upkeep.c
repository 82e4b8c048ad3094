#include "supervisor/log_upkeep.h"

#include <sys/random.h>
#include <unistd.h>

#include "audit/anchor.h"
#include "audit/file_names.h"
#include "audit/retention.h"
#include "audit/signer.h"
#include "base/encode.h"
#include "base/file.h"
#include "base/path.h"
#include "base/print.h"
#include "net/loop.h"

char *log_upkeep_make_run_id(struct error *error)
{
    AUTO_BUF struct buf id = {0};
    char bytes[8];

    if (getrandom(bytes, sizeof(bytes), 0) != sizeof(bytes)) {
        error_errno(error, "cannot get random bytes");
        return NULL;
    }
    encode_hex(&id, (struct slice){bytes, sizeof(bytes)});
    return slice_dup(buf_slice(&id));
}

static char *default_path(const char *state_folder, const char *run_id, struct error *error)
{
    AUTO_FREE char *folder = mem_format("%s/logs", state_folder);
    char date[sizeof("1970-01-01T00:00:00")] = "";
    struct tm now;

    if (gmtime_r(&(time_t){time(NULL)}, &now))
        strftime(date, sizeof(date), "%Y-%m-%dT%H:%M:%S", &now);

    AUTO_FREE char *label = audit_label(slice_of(date), run_id);

    return file_make_folders(folder, error) ? mem_format("%s/%s" AUDIT_EXTENSION, folder, label)
                                            : NULL;
}

/* So that `audit show` finds the latest run although its log is not in the state folder. */
static void note_named_log(const struct log_upkeep *upkeep, const char *state_folder)
{
    AUTO_FREE char *real = audit_log_is_file(upkeep->log) ? path_real(upkeep->path) : NULL;
    AUTO_FREE char *path = mem_format("%s/" AUDIT_LAST_NAMED, state_folder);
    AUTO_FREE char *note =
        mem_format("{\"time\":\"%.*s\",\"type\":\"start\",\"run_id\":\"%s\"}\n%s",
                   SLICE_ARG(audit_log_time(upkeep->log)), upkeep->run_id, real ? real : "");
    struct error error;

    unlink(path); /* ext4 starts to write a file out when it is renamed over another */
    if (!file_replace_unsynced(path, slice_of(note), &error))
        print_line(PRINT_NOTICE, "%s; name this run's log to 'keymoat audit'", error.text);
}

bool log_upkeep_open(struct log_upkeep *upkeep, const char *state_folder, const char *path,
                     const char *policy_hash, const char *program, struct error *error)
{
    FOR_EACH (anchor, upkeep->settings->anchors)
        if (!audit_anchor_try(anchor, error))
            return false;
    upkeep->is_shared = !path;
    upkeep->path = path ? mem_strdup(path) : default_path(state_folder, upkeep->run_id, error);
    if (!upkeep->path || !audit_log_open(upkeep->log, upkeep->path, error))
        return false;

    /* Join the list of live runs before the file has a record, so that retention never removes
     * it. */
    if (!audit_live_runs_join(&upkeep->live_runs, state_folder, upkeep->run_id,
                              audit_log_is_file(upkeep->log) ? upkeep->path : NULL, error))
        print_line(PRINT_NOTICE, "%s; if this run crashes, the next will not know", error->text);
    audit_record_start(
        upkeep->log, &(struct audit_start){upkeep->run_id, policy_hash, program, upkeep->settings},
        upkeep->key);
    upkeep->label = audit_label(audit_log_time(upkeep->log), upkeep->run_id);
    audit_log_is_full(upkeep->log, upkeep->settings->rotate_size);
    if (!audit_log_flush(upkeep->log, error)) {
        audit_live_runs_leave(&upkeep->live_runs);
        return false;
    }
    if (path && upkeep->live_runs.entry) /* otherwise the state folder cannot be written */
        note_named_log(upkeep, state_folder);
    return audit_live_runs_recover(&upkeep->live_runs, upkeep->log, error);
}

void log_upkeep_free(struct log_upkeep *upkeep)
{
    audit_live_runs_free(&upkeep->live_runs);
    free(upkeep->path);
    free(upkeep->run_id);
    free(upkeep->label);
}

static void report(bool *fails, bool done, const struct error *error)
{
    if (!done && !*fails)
        print_line(PRINT_ERROR, "%s", error->text);
    *fails = !done;
}

static void rotate(struct log_upkeep *upkeep)
{
    AUTO_FREE char *path = audit_file_name(upkeep->path, upkeep->label, upkeep->rotations + 1);
    const struct audit_start start = {.run_id = upkeep->run_id, .settings = upkeep->settings};
    struct error error;
    bool rotated = audit_log_rotate(upkeep->log, path, &start, upkeep->key, &error);

    report(&upkeep->rotation_fails, rotated, &error);
    if (rotated) {
        print_line(PRINT_DETAIL, "the audit log goes on in %s", path);
        upkeep->rotations++;
        upkeep->prune_us = 0;
    }
}

static void prune(struct log_upkeep *upkeep)
{
    const struct audit_retention retention = {
        .settings = upkeep->settings,
        .live_runs = &upkeep->live_runs,
        .key = audit_key_public(upkeep->key),
        .path = upkeep->path,
        .run_id = upkeep->is_pinned ? NULL : upkeep->run_id,
        .is_shared = upkeep->is_shared,
    };
    struct error error;

    if (!(upkeep->settings->keep_size || upkeep->settings->keep_ms) ||
        !audit_log_is_file(upkeep->log) || clock_us() < upkeep->prune_us)
        return;
    upkeep->prune_us = clock_us() + AUDIT_PRUNE_MS * UINT64_C(1000);
    report(&upkeep->pruning_fails, audit_prune(&retention, upkeep->log, &error), &error);
}

static void anchor(struct log_upkeep *upkeep, const char *type)
{
    struct audit_link head = audit_log_head(upkeep->log);
    struct error error;
    bool sent = true;

    if (head.seq == upkeep->anchored_seq)
        return;
    FOR_EACH (each, upkeep->settings->anchors)
        sent &= audit_anchor_send(each, upkeep->run_id, type, &head, &error);
    report(&upkeep->anchor_fails, sent, &error);
    upkeep->anchored_seq = head.seq; /* if this one is missed, the next covers it */
}

void log_upkeep_step(struct log_upkeep *upkeep)
{
    struct error error;

    prune(upkeep);
    report(&upkeep->signing_fails, audit_log_checkpoint(upkeep->log, upkeep->key, &error), &error);
    if (audit_log_is_full(upkeep->log, upkeep->settings->rotate_size) && !upkeep->signing_fails)
        rotate(upkeep);
    anchor(upkeep, "checkpoint");
    if (!upkeep->is_settled)
        audit_live_runs_sync(&upkeep->live_runs);
    upkeep->is_settled = true;
    upkeep->is_broken = audit_log_is_broken(upkeep->log);
}

bool log_upkeep_seal(struct log_upkeep *upkeep, const struct audit_end *end, struct error *error)
{
    prune(upkeep); /* Otherwise a short run would never prune. */
    audit_record_end(upkeep->log, end);
    if (!audit_log_seal(upkeep->log, upkeep->key, error))
        return false;
    audit_live_runs_leave(&upkeep->live_runs);
    anchor(upkeep, "seal");
    return true;
}
