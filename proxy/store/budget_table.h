/* The accounts, in a file: `budgets` in the state folder, or for a run one in memory. The
 * supervisor opens it, and workers read and write it. It outlives them, and those of two servers
 * may share it. With a store it decides nothing, and holds a copy of what the store has answered.
 */
#pragma once

#include "store/account.h"

#define BUDGET_TABLE_FILE "budgets"

struct budget_table {
    int fd;

    /* What to add to the monotonic clock for the time since 1970, as of the server's start. So the
     * table's time goes on after a reboot, and takes no notice of a jump. */
    int64_t clock_offset_ms;
};

/* With no folder it is in memory. */
MUST_USE bool budget_table_open(struct budget_table *table, const char *state_folder,
                                struct error *error);

/* False, with nothing done, if another process is using the table at that moment. */
MUST_USE bool budget_table_charge(const struct budget_table *table, const struct debits *debits,
                                  struct payment *payment);

/* Note that a store has `total` in the debit's slot, unless the table is in use or full. */
void budget_table_copy(const struct budget_table *table, const struct debit *debit, uint64_t total);

/* For writing the copy back. Append a line for each account of the next part of the table:
 *
 *     TENANT KEY KEEP_MS SLOT TOTAL [SLOT TOTAL]...
 *
 * `*cursor` starts at 0. False once there is no more. */
bool budget_table_export(const struct budget_table *table, size_t *cursor, struct buf *out);

/* Which store's accounts it copies (store/script.lua says what an epoch is); 0 for none's. */
uint64_t budget_table_epoch(const struct budget_table *table);
void budget_table_set_epoch(const struct budget_table *table, uint64_t epoch);

/* Whether the latest server to open it had a store, which `keymoat revoke` must then use too. */
bool budget_table_has_store(const struct budget_table *table);
void budget_table_note_store(const struct budget_table *table, bool has_store);
