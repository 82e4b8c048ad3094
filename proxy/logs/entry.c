#include "logs/entry.h"

#include "audit/caller.h"
#include "audit/record.h"
#include "base/ascii.h"
#include "base/date.h"
#include "base/escape.h"
#include "base/mem.h"

/* Empty `storage`, and make sure that it will not move while `size` bytes are added. */
static void reset_storage(struct buf *storage, size_t size)
{
    buf_clear(storage);
    UNUSED const char *room = buf_reserve(storage, size + 1);
}

static struct slice store(struct buf *storage, struct slice text, bool is_escaped)
{
    size_t start = buf_len(storage);

    if (is_escaped)
        json_unescape(storage, text);
    else
        buf_add(storage, text);
    return (struct slice){buf_slice(storage).ptr + start, buf_len(storage) - start};
}

static uint64_t parse_time(struct slice text)
{
    struct slice whole;
    uint64_t time_us;
    time_t seconds;

    if (!date_parse(text, &seconds) || seconds < 0)
        return 0;
    time_us = (uint64_t)seconds * 1000000;
    slice_split(&text, '.', &whole);
    for (uint64_t worth = 100000; text.len && ascii_is_digit(text.ptr[0]); worth /= 10)
        time_us += worth * (uint64_t)(slice_take(&text, 1).ptr[0] - '0');
    return time_us;
}

const char *outcome_name(enum outcome outcome)
{
    static const char *const names[] = {[OUTCOME_NONE] = "",
                                        [OUTCOME_ALLOWED] = "allowed",
                                        [OUTCOME_DENIED] = "denied",
                                        [OUTCOME_FAILED] = "failed"};

    return names[outcome];
}

static enum outcome outcome_of(const struct entry *entry)
{
    if (!entry_is(entry, "request") && !entry_is(entry, "connect"))
        return OUTCOME_NONE;

    enum reason reason = entry_reason(entry);

    /* As in a run's own totals, it is the reason that tells a denial from a failure. */
    if (reason != REASON_NONE)
        return reason_is_denial(reason) ? OUTCOME_DENIED : OUTCOME_FAILED;
    if (!entry_was_let_through(entry))
        return OUTCOME_DENIED;
    return entry_has(entry, "reason") ? OUTCOME_FAILED : OUTCOME_ALLOWED;
}

struct slice entry_trim_line(struct slice line)
{
    slice_skip(&line, S("\xef\xbb\xbf"));
    line.len -= slice_ends(line, S("\r"));
    return line;
}

const char *entry_parse(struct entry *entry, struct slice line)
{
    const char *fault = json_flat_read(line, &entry->members);

    if (fault)
        return fault;
    reset_storage(&entry->storage[0], line.len);
    FOR_EACH (member, entry->members) {
        member->name = store(&entry->storage[0], member->name, false);
        member->value = store(&entry->storage[0], member->value, member->is_string);
    }
    entry->line = line;
    entry->result_line = S("");
    entry->type = entry_text(entry, "type");
    entry->time_us = parse_time(entry_text(entry, "time"));
    entry->outcome = outcome_of(entry);
    entry->was_asked = entry->is_under_way = false;
    return entry->type.len ? NULL : "it has no type";
}

static bool has_member(const struct entry *entry, struct slice name)
{
    FOR_EACH (member, entry->members)
        if (slice_equal(member->name, name))
            return true;
    return false;
}

static void remove_member(struct json_flat *members, struct slice name)
{
    size_t kept = 0;

    FOR_EACH (member, *members)
        if (!slice_equal(member->name, name))
            members->items[kept++] = *member;
    members->count = kept;
}

void entry_join(struct entry *decision, const struct entry *result)
{
    struct json_flat *members = &decision->members;
    struct buf *storage = &decision->storage[1];

    reset_storage(storage, buf_len(&result->storage[0]));

    /* A form can add a method after the decision, and the result then has the whole list. */
    if (entry_has(result, "added_methods"))
        remove_member(members, S("added_methods"));
    FOR_EACH (member, result->members)
        if (members->count < COUNT_OF(members->items) && !has_member(decision, member->name))
            members->items[members->count++] =
                (struct json_flat_member){store(storage, member->name, false),
                                          store(storage, member->value, false), member->is_string};
    decision->result_line = result->line;
    decision->outcome = outcome_of(decision);
}

void entry_free(struct entry *entry)
{
    buf_free(&entry->storage[0]);
    buf_free(&entry->storage[1]);
}

struct slice entry_text(const struct entry *entry, const char *name)
{
    return json_flat_string(&entry->members, slice_of(name));
}

uint64_t entry_number(const struct entry *entry, const char *name)
{
    uint64_t number;

    return json_flat_number(&entry->members, slice_of(name), &number) ? number : 0;
}

bool entry_has(const struct entry *entry, const char *name)
{
    return has_member(entry, slice_of(name));
}

bool entry_is(const struct entry *entry, const char *type)
{
    return slice_equal(entry->type, slice_of(type));
}

bool entry_was_let_through(const struct entry *entry)
{
    return slice_equal(entry_text(entry, "verdict"), S("allow"));
}

enum reason entry_reason(const struct entry *entry)
{
    struct slice name = entry_text(entry, "reason");

    for (enum reason reason = REASON_NONE + 1; name.len && reason < REASON_COUNT; reason++)
        if (slice_equal(name, slice_of(reason_info(reason)->name)))
            return reason;
    return REASON_NONE;
}

static bool read_endpoint(const struct entry *entry, struct endpoint *endpoint)
{
    uint64_t port = entry_number(entry, "port");

    endpoint->port = (uint16_t)port;
    return port && port <= UINT16_MAX &&
           scheme_parse(entry_text(entry, "scheme"), &endpoint->scheme) &&
           hostname_parse(entry_text(entry, "host"), &endpoint->host);
}

bool entry_to_test_request(const struct entry *entry, struct test_request *request)
{
    struct slice method = entry_text(entry, "method"), path = entry_text(entry, "path");

    *request = (struct test_request){0};
    if (!read_endpoint(entry, &request->endpoint) || slice_equal(path, S(PATH_WITHHELD)) ||
        slice_equal(entry_text(entry, "host"), S(HOST_WITHHELD)))
        return false;
    if (entry_is(entry, "connect"))
        return true;
    request->method = slice_dup(method);
    request->target = slice_dup(path);
    request->added_methods = slice_dup(entry_text(entry, "added_methods"));
    return method.len && strlen(request->method) == method.len &&
           strlen(request->target) == path.len;
}

void entry_add_origin(struct buf *out, const struct entry *entry)
{
    struct endpoint endpoint;

    if (read_endpoint(entry, &endpoint))
        endpoint_add_text(out, &endpoint);
    else
        buf_add(out, entry_text(entry, "host"));
}

static bool is_among(struct slice name, struct slice names)
{
    for (struct slice each; names.len;) {
        slice_split(&names, ' ', &each);
        if (slice_equal(name, each))
            return true;
    }
    return false;
}

static void add_remark(struct buf *out, const struct json_flat_member *member)
{
    if (buf_len(out))
        buf_add_byte(out, ' ');
    buf_add(out, member->name);
    buf_add_byte(out, '=');
    if (slice_contains(member->value, S(" ")))
        escape_json(out, member->value);
    else
        buf_add(out, member->value);
}

/* A run's labels are shown once, at its start. */
static bool is_remarkable(const struct entry *entry, struct slice name)
{
    const struct slice of_any = S("seq prev time type format revision public_key policy_hash");
    const struct slice of_decisions =
        S("id method scheme host port path verdict service rule status "
          "bytes_up bytes_down duration_us upstream reason cut credential token");

    if (slice_equal(name, S("run")))
        return entry->is_merged && !entry_is(entry, "start");
    if (slice_starts(name, S(AUDIT_LABEL_PREFIX)))
        return entry_is(entry, "start") || entry_is(entry, "continue");
    return !is_among(name, of_any) &&
           (entry->outcome == OUTCOME_NONE || !is_among(name, of_decisions));
}

void entry_add_remarks_except(struct buf *out, const struct entry *entry, struct slice names)
{
    AUTO_BUF struct buf remarks = {0};

    FOR_EACH (member, entry->members)
        if (is_remarkable(entry, member->name) && !is_among(member->name, names))
            add_remark(&remarks, member);
    buf_add(out, buf_slice(&remarks));
}

void entry_add_remarks(struct buf *out, const struct entry *entry)
{
    entry_add_remarks_except(out, entry, S(""));
}

void entry_add_labels(struct buf *out, const struct entry *entry)
{
    AUTO_BUF struct buf labels = {0};

    FOR_EACH (member, entry->members)
        if (slice_starts(member->name, S(AUDIT_LABEL_PREFIX)))
            add_remark(&labels, member);
    buf_add(out, buf_slice(&labels));
}
