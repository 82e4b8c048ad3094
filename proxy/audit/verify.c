/* Signatures are checked with the key that the log itself names, and that key is compared with the
 * trusted one separately. That tells a log from another machine from one that was tampered with. */
#include "audit/verify.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "audit/early_lines.h"
#include "base/file.h"
#include "base/mem.h"
#include "json/reader.h"

#define READ_SIZE (64 * KIB)

/* One file that is being read. The functions that take it return false at the first problem. */
struct reading {
    struct audit_verifier *verifier;
    const char *path;
    uint64_t line_number;
    struct audit_report *report; /* NULL until the first line says which chain this is */

    /* From its first problem on, a file is read as if it were merged from several runs' logs. If it
     * turns out to hold only one run, the reports are put back as they were then. */
    bool has_problem, had_found_head;
    VEC(struct audit_report) at_problem;
    struct early_lines early;
    uint64_t stray_line; /* the first that is in no chain; or 0 */
};

struct record {
    struct slice line;
    struct json_flat members;
    uint64_t seq;
    struct slice prev, time, type;
};

const char *audit_status_name(enum audit_status standing)
{
    static const char *const names[] = {
        [AUDIT_SEALED] = "sealed",       [AUDIT_UNSEALED] = "unsealed",
        [AUDIT_OTHER_KEY] = "other_key", [AUDIT_UNREADABLE] = "error",
        [AUDIT_ALTERED] = "altered",
    };

    return names[standing];
}

static struct audit_report *report_of(struct reading *reading)
{
    struct audit_verifier *verifier = reading->verifier;

    if (!reading->report) {
        VEC_PUSH(verifier->reports, (struct audit_report){.file = reading->path});
        reading->report = &verifier->reports.items[verifier->reports.count - 1];
    }
    return reading->report;
}

/* These two set the standing, and return the error to describe it in. */
static struct error *altered(struct reading *reading)
{
    struct audit_report *report = report_of(reading);

    report->standing = AUDIT_ALTERED;
    report->bad_line = reading->line_number;
    return &report->problem;
}

static struct error *unreadable(struct reading *reading)
{
    struct audit_report *report = report_of(reading);

    report->standing = AUDIT_UNREADABLE;
    return &report->problem;
}

/* What editors and file transfers do to a text file. */
static const char *diagnose(struct slice line)
{
    if (slice_starts(line, S("\xef\xbb\xbf")))
        return "a byte order mark was put before it, as some editors do: remove the first three "
               "bytes, or check the original";
    if (slice_starts(line, S("\xff\xfe")) || slice_starts(line, S("\xfe\xff")))
        return "it was converted to UTF-16: check the original";
    if (slice_ends(line, S("}\r")))
        return "its line end was converted to CRLF: undo that with tr -d '\\r', or check the "
               "original";
    return line.len ? NULL : "it is blank";
}

static bool parse_record(struct reading *reading, struct slice line, struct record *record)
{
    const char *problem = diagnose(line);

    if (!problem)
        problem = json_flat_read(line, &record->members);
    if (problem) {
        error_set(altered(reading), "%s", problem);
        return false;
    }
    record->line = line;
    record->prev = json_flat_string(&record->members, S("prev"));
    record->time = json_flat_string(&record->members, S("time"));
    record->type = json_flat_string(&record->members, S("type"));
    if (json_flat_number(&record->members, S("seq"), &record->seq) &&
        record->prev.len == sizeof(struct audit_hash) - 1 && record->time.len && record->type.len)
        return true;
    error_set(altered(reading), "it lacks a valid seq, prev, time or type");
    return false;
}

/* The report that a `continue` record adds to, or NULL if its earlier files were not given. */
static struct audit_report *find_continued(const struct reading *reading, struct slice run_id)
{
    const struct audit_verifier *verifier = reading->verifier;

    for (size_t i = verifier->reports.count; i-- > 0;) {
        struct audit_report *report = &verifier->reports.items[i];

        if (slice_equal(slice_of(report->run_id), run_id))
            return report->standing < AUDIT_UNREADABLE ? report : NULL;
    }
    return NULL;
}

static bool open_chain(struct reading *reading, const struct record *record)
{
    struct slice run_id = json_flat_string(&record->members, S("run_id"));
    bool continues = slice_equal(record->type, S("continue"));
    struct audit_public_key key;
    uint64_t format;

    if (!continues && !slice_equal(record->type, S("start")))
        return error_set(altered(reading), "it is no start record: the log's beginning is missing");
    if (!json_flat_number(&record->members, S("format"), &format))
        return error_set(altered(reading), "it names no format");
    if (format != AUDIT_FORMAT)
        return error_set(unreadable(reading), "%s has format %" PRIu64 ": it needs a newer keymoat",
                         reading->path, format);
    if (!audit_public_key_parse(json_flat_string(&record->members, S("public_key")), &key))
        return error_set(altered(reading), "it names no valid public key");

    if (continues && (reading->report = find_continued(reading, run_id))) {
        reading->report->file = reading->path;
        if (reading->report->torn_bytes)
            return error_set(altered(reading), "the file before it ends in the middle of a line");
        return memcmp(&key, &reading->report->key, sizeof(key)) == 0 ||
               error_set(altered(reading), "it names another key than the file before it");
    }

    struct audit_report *report = report_of(reading);

    report->key = key;
    report->run_id = slice_dup(run_id);
    report->next = audit_link_first();
    if (continues) {
        report->first_seq = report->next.seq = record->seq;
        memcpy(report->next.prev.text, record->prev.ptr, record->prev.len);
    }
    return true;
}

static bool check_link(struct reading *reading, const struct record *record)
{
    const struct audit_link *due = &reading->report->next;

    if (record->seq != due->seq)
        return error_set(altered(reading),
                         "it is record %" PRIu64 ", where %" PRIu64 " is due: %s removed, added or "
                         "reordered",
                         record->seq, due->seq,
                         reading->line_number == 1 ? "files or records were" : "records were");
    if (slice_equal(record->prev, audit_hash_slice(&due->prev)))
        return true;
    if (reading->line_number == 1)
        return error_set(altered(reading), "its prev is not the hash of what comes before it");
    reading->line_number--;
    return error_set(altered(reading),
                     "record %" PRIu64 " does not have the hash that the next line gives for it",
                     due->seq - 1);
}

static bool check_signature(struct reading *reading, const struct record *record)
{
    struct audit_signed parts = {&reading->report->next, record->time, record->type};
    struct slice signature = json_flat_string(&record->members, S("sig"));
    AUTO_BUF struct buf line = {0};
    AUTO_BUF struct buf message = {0};

    audit_signed_add_line(&line, &parts, signature);
    if (!slice_equal(buf_slice(&line), record->line))
        return error_set(altered(reading), "a %.*s holds seq, prev, time, type and sig, no more",
                         SLICE_ARG(record->type));
    audit_signed_add_message(&message, &parts);
    return audit_public_key_verify(&reading->report->key, buf_slice(&message), signature) ||
           error_set(altered(reading),
                     "the signature of record %" PRIu64 " is wrong: it was changed, or the %" PRIu64
                     " before it were rewritten",
                     record->seq, reading->report->unsigned_count);
}

static bool is_trusted(const struct audit_verifier *verifier, const struct audit_public_key *key)
{
    FOR_EACH (other, verifier->also_trusted)
        if (memcmp(key, other, sizeof(*key)) == 0)
            return true;
    return memcmp(key, &verifier->trusted, sizeof(*key)) == 0;
}

static bool extend_chain(struct reading *reading, const struct record *record)
{
    struct audit_verifier *verifier = reading->verifier;
    struct audit_report *report = report_of(reading);
    bool is_seal = slice_equal(record->type, S("seal"));
    bool is_signed = is_seal || slice_equal(record->type, S("checkpoint"));

    if (report->has_seal)
        return error_set(altered(reading), "it follows the seal");
    if (!check_link(reading, record) || (is_signed && !check_signature(reading, record)))
        return false;
    audit_link_advance(&report->next, record->line);
    report->unsigned_count = is_signed ? 0 : report->unsigned_count + 1;
    report->has_seal = is_seal;
    verifier->head_found |=
        slice_equal(audit_hash_slice(&report->next.prev), audit_hash_slice(&verifier->head));
    if (verifier->on_link)
        verifier->on_link(verifier->observer, record->prev, &report->next.prev,
                          is_signed && is_trusted(verifier, &report->key));
    return true;
}

static bool check_line(struct reading *reading, struct slice line)
{
    struct record record;

    return parse_record(reading, line, &record) &&
           (reading->line_number > 1 || open_chain(reading, &record)) &&
           extend_chain(reading, &record);
}

static void conclude(const struct audit_verifier *verifier, struct audit_report *report)
{
    if (!is_trusted(verifier, &report->key))
        report->standing = AUDIT_OTHER_KEY;
    else
        report->standing = report->has_seal ? AUDIT_SEALED : AUDIT_UNSEALED;
}

/* Merged logs. */

static void begin_merged(struct reading *reading)
{
    struct audit_verifier *verifier = reading->verifier;

    reading->has_problem = true;
    reading->had_found_head = verifier->head_found;
    FOR_EACH (report, verifier->reports)
        VEC_PUSH(reading->at_problem, *report);
    if (reading->report->run_id)
        reading->report->standing = AUDIT_UNSEALED;
    else
        verifier->reports.count--;
}

static void note_stray(struct reading *reading, uint64_t line_number)
{
    if (!reading->stray_line || line_number < reading->stray_line)
        reading->stray_line = line_number;
}

/* Whether the record has a chain, which is then `reading->report`. */
static bool find_chain(struct reading *reading, const struct record *record)
{
    struct slice run_id = json_flat_string(&record->members, S("run_id"));
    bool opens = slice_equal(record->type, S("start")) || slice_equal(record->type, S("continue"));

    for (size_t i = reading->verifier->reports.count; i-- > 0;) {
        struct audit_report *report = &reading->verifier->reports.items[i];

        if (report->standing < AUDIT_UNREADABLE && !report->torn_bytes &&
            slice_equal(record->prev, audit_hash_slice(&report->next.prev))) {
            reading->report = report;
            report->file = reading->path;
            return true;
        }
        opens &= !slice_equal(slice_of(report->run_id), run_id);
    }
    reading->report = NULL;
    return opens && reading->verifier->reports.count < reading->at_problem.count + LOGS_RUNS_MAX &&
           open_chain(reading, record);
}

/* True if it has extended a chain. */
static bool place_line(struct reading *reading, struct slice line)
{
    uint64_t line_number = reading->line_number;
    struct audit_report unplaced = {0};
    struct record record;

    reading->report = &unplaced;

    bool is_record = parse_record(reading, line, &record);

    reading->report = NULL;
    if (is_record && find_chain(reading, &record))
        return extend_chain(reading, &record);
    if (!is_record || !early_lines_add(&reading->early, record.prev, line, line_number))
        note_stray(reading, line_number);
    return false;
}

static void check_merged_line(struct reading *reading, struct slice line)
{
    uint64_t line_number = reading->line_number;
    bool goes_on = place_line(reading, line);

    for (struct early_line *next;
         goes_on && (next = early_lines_take(&reading->early, &reading->report->next.prev));
         free(next)) {
        reading->line_number = next->number;
        goes_on = place_line(reading, next->text);
    }
    reading->line_number = line_number;
}

static void restore_reports(struct reading *reading)
{
    struct audit_verifier *verifier = reading->verifier;

    for (size_t i = 0; i < verifier->reports.count; i++)
        if (i >= reading->at_problem.count || !reading->at_problem.items[i].run_id)
            free(verifier->reports.items[i].run_id);
    verifier->head_found = reading->had_found_head;
    verifier->reports.count = 0;
    FOR_EACH (report, reading->at_problem)
        VEC_PUSH(verifier->reports, *report);
}

static bool is_intact_here(const struct reading *reading, const struct audit_report *report)
{
    return report->file == reading->path && report->standing < AUDIT_UNREADABLE;
}

static void end_merged(struct reading *reading)
{
    struct audit_verifier *verifier = reading->verifier;
    AUTO_FREE struct early_line *oldest = early_lines_take(&reading->early, NULL);
    size_t runs = 0;

    FOR_EACH (report, verifier->reports)
        runs += report->file == reading->path && report->run_id;
    if (runs < 2) {
        restore_reports(reading);
        return;
    }
    FOR_EACH (report, verifier->reports) {
        if (is_intact_here(reading, report)) {
            report->is_merged = true;
            conclude(verifier, report);
        }
    }
    if (oldest)
        note_stray(reading, oldest->number);
    reading->report = NULL;
    reading->line_number = reading->stray_line;
    if (reading->stray_line)
        error_set(altered(reading), "it is in the chain of none of the runs that are merged here: "
                                    "records were changed, removed or added");
}

/* Files. */

/* False if there is no use in reading on. */
static bool take_line(struct reading *reading, struct slice line)
{
    uint64_t line_number = ++reading->line_number;

    if (!reading->has_problem) {
        if (check_line(reading, line))
            return true;
        if (reading->report->standing == AUDIT_UNREADABLE)
            return false;
        reading->line_number = line_number;
        begin_merged(reading);
    }
    check_merged_line(reading, line);
    return true;
}

/* `rest` is what follows the last newline. */
static bool check_end(struct reading *reading, struct slice rest)
{
    struct audit_report *report = reading->report;

    if (reading->has_problem) {
        if (rest.len)
            note_stray(reading, reading->line_number + 1);
        return true;
    }
    if (!report)
        return error_set(unreadable(reading), "%s %s", reading->path,
                         rest.len ? "does not hold one whole line" : "is empty");
    reading->line_number++;
    if (rest.len && report->has_seal)
        return error_set(altered(reading), "it follows the seal");
    report->torn_bytes = rest.len;
    conclude(reading->verifier, report);
    return true;
}

static bool check_file(struct reading *reading)
{
    AUTO_CLOSE int fd = open(reading->path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    AUTO_BUF struct buf input = {0};

    while (fd >= 0 && buf_len(&input) <= AUDIT_LINE_MAX) {
        char *room = buf_reserve(&input, READ_SIZE);
        ssize_t count = TEMP_FAILURE_RETRY(read(fd, room, READ_SIZE));

        if (count < 0)
            break;
        if (count == 0)
            return check_end(reading, buf_slice(&input));
        buf_commit(&input, (size_t)count);
        if (reading->verifier->on_read)
            reading->verifier->on_read(reading->verifier->observer, (size_t)count);
        if (!reading->line_number && slice_starts(buf_slice(&input), S("\x1f\x8b")))
            return error_set(unreadable(reading), "%s is compressed: unpack it with gunzip",
                             reading->path);
        for (struct slice rest = buf_slice(&input), line;
             slice_split(&rest, '\n', &line) && line.len <= AUDIT_LINE_MAX;) {
            if (!take_line(reading, line))
                return false;
            buf_consume(&input, line.len + 1);
        }
    }
    if (reading->has_problem) {
        note_stray(reading, reading->line_number + 1);
        return false;
    }
    if (buf_len(&input) <= AUDIT_LINE_MAX && errno == EISDIR)
        return error_set(unreadable(reading), "%s is a folder: name the logs in it, as in %s/*",
                         reading->path, reading->path);
    if (buf_len(&input) <= AUDIT_LINE_MAX)
        return error_errno(unreadable(reading), "cannot read %s", reading->path);
    reading->line_number++;
    return error_set(altered(reading), "it is longer than any record");
}

void audit_verify_file(struct audit_verifier *verifier, const char *path)
{
    struct reading reading = {.verifier = verifier, .path = path};

    check_file(&reading);
    if (reading.has_problem)
        end_merged(&reading);
    early_lines_free(&reading.early);
    free(reading.at_problem.items);
}

void audit_verifier_free(struct audit_verifier *verifier)
{
    FOR_EACH (report, verifier->reports)
        free(report->run_id);
    free(verifier->reports.items);
    free(verifier->also_trusted.items);
}
