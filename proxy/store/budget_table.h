/* The accounts, in a file: `budgets` in the state folder, or for a run one in memory. The
 * supervisor opens it, and workers read and write it. It outlives them, and those of two servers
 * may share it. With a store it decides nothing, and holds a copy of what the store has answered.
 *
 * Any call may wait for the disk, or for another server's lock. */
#pragma once

#include "store/account.h"

#define BUDGET_TABLE_FILE "budgets"

struct budget_table {
    int fd;
    bool is_on_disk;

    /* What to add to the monotonic clock for the time since 1970, as of the server's start. So the
     * table's time goes on after a reboot, and takes no notice of a jump. */
    int64_t clock_offset_ms;
};

/* With no path it is in memory. */
MUST_USE bool budget_table_open(struct budget_table *table, const char *path, struct error *error);

MUST_USE struct payment budget_table_charge(const struct budget_table *table,
                                            const struct debits *debits);

/* Note what a store has in the debit's slot, unless the table is full. */
void budget_table_copy(const struct budget_table *table, const struct debit *debit);

/* For writing the copy back. Append a line for each account of the next part of the table:
 *
 *     TENANT KEY KEEP_MS SLOT TOTAL [SLOT TOTAL]...
 *
 * `*cursor` starts at 0. False once there is no more. */
bool budget_table_export(const struct budget_table *table, size_t *cursor, struct buf *out);

/* Which store's accounts it copies (store/script.lua says what an epoch is); 0 for none's. */
uint64_t budget_table_epoch(const struct budget_table *table);
void budget_table_set_epoch(const struct budget_table *table, uint64_t epoch);

/* Where the latest gateway with tokens to serve from this folder read its revocations.
 * `keymoat revoke` must write them there. */
enum revocation_source {
    REVOCATIONS_UNREAD,
    REVOCATIONS_IN_STORE,
    REVOCATIONS_IN_FOLDER,
};

enum revocation_source budget_table_source(const struct budget_table *table);
void budget_table_set_source(const struct budget_table *table, enum revocation_source source);
