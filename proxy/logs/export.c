#include "logs/export.h"

#include "base/escape.h"
#include "base/mem.h"
#include "http/message.h"
#include "json/writer.h"

void export_add_json(struct buf *out, const struct entry *entry)
{
    struct json_writer json = {.out = out};

    json_begin_object(&json, NULL);
    FOR_EACH (member, entry->members) {
        if (slice_equal(member->name, S("prev")))
            continue;
        json_write_name(&json, member->name);
        (member->is_string ? json_write_text : json_write_raw)(&json, NULL, member->value);
    }
    json_end_object(&json);
    json_end_line(&json);
}

/* The members that OpenTelemetry's semantic conventions have names for. */
static const struct convention {
    const char *member, *attribute; /* NULL if the log record has it elsewhere */
    bool needs_http;
} conventions[] = {
    {"prev", NULL, false},
    {"time", NULL, false},
    {"type", NULL, false},
    {"host", "server.address", false},
    {"port", "server.port", false},
    {"upstream", "network.peer.address", false},
    {"method", NULL, true},
    {"scheme", "url.scheme", true},
    {"path", "url.path", true},
    {"status", "http.response.status_code", true},
    {"bytes_up", "http.request.body.size", true},
    {"bytes_down", "http.response.body.size", true},
};

static const struct {
    unsigned number;
    const char *text;
} severities[] = {
    [OUTCOME_NONE] = {9, "INFO"},
    [OUTCOME_ALLOWED] = {9, "INFO"},
    [OUTCOME_DENIED] = {13, "WARN"},
    [OUTCOME_FAILED] = {17, "ERROR"},
};

/* An attribute is {"key":KEY,"value":{TYPE:VALUE}}. The caller writes the innermost member. */
static void begin_attribute(struct json_writer *json, struct slice key)
{
    json_begin_object(json, NULL);
    json_write_text(json, "key", key);
    json_begin_object(json, "value");
}

static void end_attribute(struct json_writer *json)
{
    json_end_object(json);
    json_end_object(json);
}

static void add_text(struct json_writer *json, struct slice key, struct slice text)
{
    if (!text.len)
        return;
    begin_attribute(json, key);
    json_write_text(json, "stringValue", text);
    end_attribute(json);
}

/* OTLP's JSON has integers in quotes. */
static void add_value(struct json_writer *json, struct slice key,
                      const struct json_flat_member *member)
{
    struct slice digits = member->value;
    uint64_t number;

    slice_skip(&digits, S("-"));
    if (!member->is_string && slice_to_number(digits, INT64_MAX, &number)) {
        begin_attribute(json, key);
        json_write_text(json, "intValue", member->value);
        end_attribute(json);
    } else if (!member->is_string && http_list_contains(S("true,false"), member->value)) {
        begin_attribute(json, key);
        json_write_raw(json, "boolValue", member->value);
        end_attribute(json);
    } else if (member->is_string || !slice_equal(member->value, S("null"))) {
        add_text(json, key, member->value);
    }
}

static const struct convention *find_convention(const struct entry *entry, struct slice member)
{
    for (const struct convention *each = conventions; each < conventions + COUNT_OF(conventions);
         each++)
        if (slice_equal(member, slice_of(each->member)) &&
            (each->needs_http ? entry_is(entry, "request")
                              : !each->attribute || entry->outcome != OUTCOME_NONE))
            return each;
    return NULL;
}

static void add_member(struct json_writer *json, const struct entry *entry,
                       const struct json_flat_member *member)
{
    const struct convention *convention = find_convention(entry, member->name);

    if (!convention) {
        AUTO_FREE char *key = mem_format("keymoat.%.*s", SLICE_ARG(member->name));

        add_value(json, slice_of(key), member);
    } else if (convention->attribute) {
        add_value(json, slice_of(convention->attribute), member);
    }
}

static void add_method(struct json_writer *json, struct slice method)
{
    static const char *const known[] = {"CONNECT", "DELETE", "GET", "HEAD",  "OPTIONS",
                                        "PATCH",   "POST",   "PUT", "QUERY", "TRACE"};

    for (size_t i = 0; i < COUNT_OF(known); i++) {
        if (slice_equal(method, slice_of(known[i]))) {
            add_text(json, S("http.request.method"), method);
            return;
        }
    }
    add_text(json, S("http.request.method"), S("_OTHER"));
    add_text(json, S("http.request.method_original"), method);
}

static void add_url(struct buf *out, const struct entry *entry)
{
    if (slice_equal(entry_text(entry, "scheme"), S("https")))
        buf_add(out, S("https://"));
    entry_add_origin(out, entry);
    if (slice_starts(entry_text(entry, "path"), S("/")))
        buf_add(out, entry_text(entry, "path"));
}

static void add_attributes(struct json_writer *json, const struct entry *entry)
{
    AUTO_BUF struct buf url = {0};
    AUTO_BUF struct buf error = {0};

    FOR_EACH (member, entry->members)
        add_member(json, entry, member);
    if (entry_is(entry, "request")) {
        add_method(json, entry_text(entry, "method"));
        add_url(&url, entry);
        add_text(json, S("url.full"), buf_slice(&url));
    }
    if (entry->outcome == OUTCOME_DENIED || entry->outcome == OUTCOME_FAILED)
        buf_add(&error, entry_text(entry, "reason"));
    else if (entry_has(entry, "cut") && !slice_equal(entry_text(entry, "cut"), S("client")))
        buf_add(&error, S("cut"));
    else if (entry->outcome == OUTCOME_ALLOWED && entry_number(entry, "status") >= 400)
        buf_add_number(&error, entry_number(entry, "status"));
    add_text(json, S("error.type"), buf_slice(&error));
}

static void add_summary(struct json_writer *json, const struct entry *entry)
{
    AUTO_BUF struct buf text = {0};
    AUTO_BUF struct buf printable = {0};

    if (entry->outcome == OUTCOME_NONE) {
        buf_add(&text, entry->type);
    } else {
        buf_format(&text, "%s %.*s%s", outcome_name(entry->outcome),
                   SLICE_ARG(entry_text(entry, "method")), entry_has(entry, "method") ? " " : "");
        add_url(&text, entry);
    }
    escape_printable(&printable, buf_slice(&text));
    json_begin_object(json, "body");
    json_write_text(json, "stringValue", buf_slice(&printable));
    json_end_object(json);
}

/* OTLP nests its parts in arrays, each of which holds one object here. */
static void begin_array_of_one(struct json_writer *json, const char *name)
{
    json_begin_array(json, name);
    json_begin_object(json, NULL);
}

static void end_array_of_one(struct json_writer *json)
{
    json_end_object(json);
    json_end_array(json);
}

static void add_resource(struct json_writer *json, const struct entry *entry)
{
    json_begin_object(json, "resource");
    json_begin_array(json, "attributes");
    add_text(json, S("service.name"), S("keymoat"));
    add_text(json, S("service.instance.id"), entry->run_id);
    json_end_array(json);
    json_end_object(json);
}

static void add_log_records(struct json_writer *json, const struct entry *entry)
{
    AUTO_FREE char *event = mem_format("keymoat.%.*s", SLICE_ARG(entry->type));
    struct digits digits;

    begin_array_of_one(json, "logRecords");
    json_write_text(json, "timeUnixNano", slice_of_number(entry->time_us * 1000, &digits));
    json_write_number(json, "severityNumber", severities[entry->outcome].number);
    json_write_string(json, "severityText", severities[entry->outcome].text);
    json_write_string(json, "eventName", event);
    add_summary(json, entry);
    json_begin_array(json, "attributes");
    add_attributes(json, entry);
    json_end_array(json);
    end_array_of_one(json);
}

void export_add_otlp(struct buf *out, const struct entry *entry)
{
    struct json_writer json = {.out = out};

    json_begin_object(&json, NULL);
    begin_array_of_one(&json, "resourceLogs");
    add_resource(&json, entry);
    begin_array_of_one(&json, "scopeLogs");
    json_begin_object(&json, "scope");
    json_write_string(&json, "name", "keymoat.audit");
    json_end_object(&json);
    add_log_records(&json, entry);
    end_array_of_one(&json);
    end_array_of_one(&json);
    json_end_object(&json);
    json_end_line(&json);
}
