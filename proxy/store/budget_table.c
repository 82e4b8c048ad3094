/* The file is a header and then buckets, in levels that each have four times as many as the last.
 * An account may be in one bucket of each level, and takes the first place that is free or has
 * lapsed. So nothing is ever moved or removed, and the file is only as large as the most accounts
 * that there have been at once. What has never been written reads as zeros, and is free.
 *
 * It is not mapped: a full disk is then an error and not a signal, and the worker stays small. No
 * write crosses a sector, so a kill or a power cut tears none. */
#include "store/budget_table.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "net/loop.h"

enum {
    SECTOR = 512,
    PLACES = 32, /* in a bucket, which is a sector of labels and then a sector for each place */
    FIRST_LEVEL_BUCKETS = 16,
    LAST_LEVEL_BUCKETS = 16384,
    EXPORT_BUCKETS = 16,
};

struct header {
    uint64_t epoch, revocation_source;
};

struct label {
    uint64_t key;
    uint32_t tenant;
    uint32_t lapses_s;
};

struct place {
    size_t bucket, index;
};

struct account {
    struct place place;
    struct spending spending;
};

_Static_assert(sizeof(struct label[PLACES]) == SECTOR && sizeof(struct spending) <= SECTOR,
               "each fits a sector");

bool budget_table_open(struct budget_table *table, const char *path, struct error *error)
{
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    table->clock_offset_ms =
        (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000 - (int64_t)(clock_us() / 1000);
    table->is_on_disk = path;
    table->fd = path ? open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600)
                     : memfd_create(BUDGET_TABLE_FILE, MFD_CLOEXEC);
    return table->fd >= 0 || error_errno(error, "cannot open %s", path ? path : "a file in memory");
}

/* The file. */

static uint64_t now_ms(const struct budget_table *table)
{
    return (uint64_t)((int64_t)(clock_us() / 1000) + table->clock_offset_ms);
}

static bool set_lock(const struct budget_table *table, short type)
{
    return TEMP_FAILURE_RETRY(fcntl(table->fd, F_SETLKW, &(struct flock){.l_type = type})) == 0;
}

static off_t labels_at(size_t bucket)
{
    return SECTOR * (1 + (off_t)bucket * (1 + PLACES));
}

static off_t spending_at(struct place place)
{
    return labels_at(place.bucket) + SECTOR * (1 + (off_t)place.index);
}

static bool load(const struct budget_table *table, void *object, size_t size, off_t at)
{
    memset(object, 0, size);
    return pread(table->fd, object, size, at) >= 0;
}

static bool save(const struct budget_table *table, const void *object, size_t size, off_t at)
{
    errno = ENOSPC; /* the cause of a short write */
    return pwrite(table->fd, object, size, at) == (ssize_t)size;
}

/* Finding an account. */

static bool is_live(const struct label *label, uint64_t now)
{
    return label->lapses_s > now / 1000;
}

/* A tenant may take a place only while it holds fewer than are free. So it can fill half of a
 * bucket at most, and the next tenant half of the rest. Returns PLACES if it may not. */
static size_t find_room(const struct label labels[PLACES], uint32_t tenant, uint64_t now)
{
    size_t first = PLACES, held = 0, unused = 0;

    for (size_t i = PLACES; i--;) {
        if (is_live(&labels[i], now)) {
            held += labels[i].tenant == tenant;
        } else {
            unused++;
            first = i;
        }
    }
    return held < unused ? first : PLACES;
}

/* Its own place and label; or else a place that it may take, and a zeroed label. The place's index
 * is PLACES if there is neither. */
static bool search(const struct budget_table *table, struct account_id id, uint64_t now,
                   struct place *place, struct label *label)
{
    struct label labels[PLACES];
    uint64_t hash = id.key ^ id.tenant;

    *place = (struct place){.index = PLACES};
    *label = (struct label){0};
    for (size_t first = 0, count = FIRST_LEVEL_BUCKETS; count <= LAST_LEVEL_BUCKETS;
         first += count, hash = hash >> 14 | hash << 50, count *= 4) {
        size_t bucket = first + hash % count;

        if (!load(table, labels, sizeof(labels), labels_at(bucket)))
            return false;
        for (size_t i = 0; i < PLACES; i++) {
            if (labels[i].key == id.key && labels[i].tenant == id.tenant &&
                is_live(&labels[i], now)) {
                *place = (struct place){bucket, i};
                *label = labels[i];
                return true;
            }
        }
        if (place->index == PLACES)
            *place = (struct place){bucket, find_room(labels, id.tenant, now)};
        if (!labels[PLACES / 2 - 1].key) /* never half full, so it has sent nobody further */
            break;
    }
    return true;
}

/* Find or make the debit's account, and put off its lapse. */
static bool open_account(const struct budget_table *table, const struct debit *debit, uint64_t now,
                         struct account *account)
{
    struct label label;
    uint32_t lapses_s = (uint32_t)MIN((now + debit->keep_ms) / 1000 + 1, UINT32_MAX);

    account->spending = (struct spending){0};
    if (!search(table, debit->id, now, &account->place, &label))
        return false;
    if (account->place.index == PLACES)
        return true;

    off_t at = spending_at(account->place);

    if (label.key ? !load(table, &account->spending, sizeof(account->spending), at)
                  : !save(table, &account->spending, sizeof(account->spending), at))
        return false;
    return label.lapses_s >= lapses_s ||
           save(table, &(struct label){debit->id.key, debit->id.tenant, lapses_s}, sizeof(label),
                labels_at(account->place.bucket) + (off_t)(account->place.index * sizeof(label)));
}

static bool save_account(const struct budget_table *table, const struct account *account)
{
    return save(table, &account->spending, sizeof(account->spending), spending_at(account->place));
}

/* Charging. */

static struct payment failure_of_errno(void)
{
    return (struct payment){PAYMENT_FAILED, .problem = strerror(errno)};
}

static struct payment pay(const struct budget_table *table, const struct debits *debits)
{
    AUTO_FREE struct account *accounts = mem_resize(NULL, debits->count, sizeof(*accounts));
    uint64_t now = now_ms(table);

    for (size_t i = 0; i < debits->count; i++) {
        const struct debit *debit = &debits->items[i];

        if (!open_account(table, debit, now, &accounts[i]))
            return failure_of_errno();
        if (accounts[i].place.index == PLACES)
            return (struct payment){PAYMENT_NO_ROOM, .index = i};

        uint64_t newest = accounts[i].spending.newest;
        uint64_t wait_ms = spending_wait(&accounts[i].spending, &debit->budget, debit->amount, now);

        if (accounts[i].spending.newest < newest) /* the clock has been set back */
            save_account(table, &accounts[i]);
        if (wait_ms)
            return (struct payment){PAYMENT_OVER, .index = i, .wait_ms = wait_ms};
        spending_add(&accounts[i].spending, debit->amount);
    }
    for (size_t i = 0; i < debits->count; i++)
        if (!save_account(table, &accounts[i]))
            return failure_of_errno();
    return (struct payment){.outcome = PAYMENT_MADE};
}

struct payment budget_table_charge(const struct budget_table *table, const struct debits *debits)
{
    if (!set_lock(table, F_WRLCK))
        return failure_of_errno();

    struct payment payment = pay(table, debits);

    set_lock(table, F_UNLCK);
    return payment;
}

/* The copy of a store's accounts. */

void budget_table_copy(const struct budget_table *table, const struct debit *debit)
{
    struct account account;

    if (!set_lock(table, F_WRLCK))
        return;
    if (open_account(table, debit, now_ms(table), &account) && account.place.index != PLACES) {
        spending_set(&account.spending, debit->slot, debit->total);
        save_account(table, &account);
    }
    set_lock(table, F_UNLCK);
}

static void export_account(const struct label *label, const struct spending *spending, uint64_t now,
                           struct buf *out)
{
    buf_format(out, "%" PRIx32 " %" PRIx64 " %" PRIu64, label->tenant, label->key,
               label->lapses_s * UINT64_C(1000) - now);
    for (uint64_t age = 0; age <= BUDGET_SLOTS && age <= spending->newest; age++) {
        uint64_t slot = spending->newest - age, total = spending_get(spending, slot);

        if (total)
            buf_format(out, " %" PRIu64 " %" PRIu64, slot, total);
    }
    buf_add_byte(out, '\n');
}

static void export_bucket(const struct budget_table *table, size_t bucket, struct buf *out)
{
    struct label labels[PLACES];
    struct spending spending;
    uint64_t now = now_ms(table);

    if (!load(table, labels, sizeof(labels), labels_at(bucket)))
        return;
    for (size_t i = 0; i < PLACES; i++)
        if (is_live(&labels[i], now) &&
            load(table, &spending, sizeof(spending), spending_at((struct place){bucket, i})))
            export_account(&labels[i], &spending, now, out);
}

bool budget_table_export(const struct budget_table *table, size_t *cursor, struct buf *out)
{
    struct stat status;

    if (fstat(table->fd, &status) != 0 || labels_at(*cursor) >= status.st_size)
        return false;
    for (size_t i = 0; i < EXPORT_BUCKETS; i++)
        export_bucket(table, (*cursor)++, out);
    return true;
}

/* The header. */

static uint64_t load_field(const struct budget_table *table, off_t at)
{
    uint64_t value;

    load(table, &value, sizeof(value), at);
    return value;
}

static void save_field(const struct budget_table *table, off_t at, uint64_t value)
{
    if (load_field(table, at) != value)
        save(table, &value, sizeof(value), at);
}

uint64_t budget_table_epoch(const struct budget_table *table)
{
    return load_field(table, offsetof(struct header, epoch));
}

void budget_table_set_epoch(const struct budget_table *table, uint64_t epoch)
{
    save_field(table, offsetof(struct header, epoch), epoch);
}

enum revocation_source budget_table_source(const struct budget_table *table)
{
    return (enum revocation_source)load_field(table, offsetof(struct header, revocation_source));
}

void budget_table_set_source(const struct budget_table *table, enum revocation_source source)
{
    save_field(table, offsetof(struct header, revocation_source), source);
}
