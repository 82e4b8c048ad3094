#include "logs/report.h"

#include <openssl/sha.h>

#include "base/encode.h"
#include "base/escape.h"
#include "logs/report_parts.h"
#include "policy/decide.h"
#include "json/writer.h"

/* Text that decisions repeat. It is spelt out once, and after that goes by its number. */
struct interned_text {
    struct hash_table_entry link;
    size_t number;
    struct interned_text *service; /* of a destination: the last to send it a credential */
    char text[];
};

/* A string with no '<' in it, so that nothing can end the element that holds the data. */
static void add_text(struct json_writer *json, const char *name, struct slice text)
{
    AUTO_BUF struct buf printable = {0};
    AUTO_BUF struct buf quoted = {0};
    struct buf *out = json_begin_value(json, name);
    struct slice part;

    escape_printable(&printable, text);
    escape_json(&quoted, buf_slice(&printable));
    for (struct slice rest = buf_slice(&quoted); rest.len;) {
        bool is_cut = slice_split(&rest, '<', &part);

        buf_add(out, part);
        buf_add(out, is_cut ? S("\\u003c") : S(""));
    }
}

/* A writer of more of the items that `items` collects. */
static struct json_writer writer_of(struct buf *items)
{
    return (struct json_writer){.out = items, .needs_comma = buf_len(items) > 0};
}

static struct interned_text *intern(struct hash_table *table, struct slice text)
{
    struct hash_table_entry *link = hash_table_find(table, text);

    if (link)
        return CONTAINER_OF(link, struct interned_text, link);

    struct interned_text *interned = mem_alloc(sizeof(*interned) + text.len + 1);

    interned->number = table->count;
    memcpy(interned->text, text.ptr, text.len);
    hash_table_add(table, &interned->link, (struct slice){interned->text, text.len});
    return interned;
}

static void free_interned(struct hash_table *table)
{
    for (struct hash_table_entry *link = table->oldest, *next; link; link = next) {
        next = link->newer;
        free(CONTAINER_OF(link, struct interned_text, link));
    }
    hash_table_free(table);
}

static void add_word(struct report *report, struct slice text)
{
    size_t known = report->words.count, number = intern(&report->words, text)->number;
    struct json_writer json = writer_of(&report->decisions);

    if (number < known)
        json_write_number(&json, NULL, number);
    else
        add_text(&json, NULL, text);
}

/* The policy is not at hand, but the log shows which of a tenant's services has the credential for
 * an origin. NULL until one has sent it. */
static char *track_service(struct report *report, const struct entry *entry)
{
    AUTO_BUF struct buf key = {0};
    struct slice service = entry_text(entry, "service");

    entry_add_origin(&key, entry);
    buf_add_byte(&key, ' ');
    buf_add(&key, entry_text(entry, "policy"));

    struct interned_text *destination = intern(&report->destinations, buf_slice(&key));

    if (entry_was_let_through(entry) && entry_has(entry, "credential") && service.len)
        destination->service = intern(&report->services, service);
    return destination->service ? destination->service->text : NULL;
}

static void add_allow_rule(struct buf *out, const struct entry *entry, char *service_name)
{
    CLEANUP(test_request_free) struct test_request request = {0};
    AUTO_BUF struct buf rule = {0};

    if (!entry_to_test_request(entry, &request))
        return;

    struct http_head head = test_request_head(&request);
    struct service service = {.name = service_name};

    policy_add_allow_hint(&rule, service.name ? &service : NULL, &request.endpoint,
                          request.method ? &head : NULL);
    if (!buf_len(&rule))
        return;

    /* An --allow would permit it for every tenant of a gateway, so theirs go in their policies. */
    if (!entry_has(entry, "policy"))
        buf_add(out, S("--allow "));
    escape_shell_word(out, buf_slice(&rule));
}

static void add_advice(struct buf *out, const struct entry *entry)
{
    enum reason reason = entry_reason(entry);
    const struct reason_info *info = reason_info(reason);

    /* If it was refused only once under way, `rule` is the one that had allowed it. */
    bool names_rule = reason == REASON_DENIED_BY_RULE && entry_has(entry, "rule") &&
                      !entry_was_let_through(entry);

    if (names_rule && slice_equal(entry_text(entry, "rule"), S(FORGE_LABEL)))
        buf_add(out, S("Name its repository, as in -p github-write=OWNER/REPO or "
                       "-p gitlab=OWNER/REPO."));
    else if (names_rule)
        buf_format(out, "Remove '%.*s' from the deny rules of %.*s.",
                   SLICE_ARG(entry_text(entry, "rule")), SLICE_ARG(entry_text(entry, "service")));
    else
        buf_add(out, slice_of(info->hint ? info->hint : info->meaning));
}

/* What the page shows apart from the remarks. */
#define OWNER_MEMBERS S("policy client run")

/* In the order of NUMBERS and WORDS in page/data.js. */
static void add_decision(struct report *report, const struct entry *entry, bool is_signed)
{
    static const char *const members[] = {"method", "service",    "path",   "reason",
                                          "cut",    "credential", "policy", "client"};
    AUTO_BUF struct buf origin = {0};
    AUTO_BUF struct buf rule = {0};
    AUTO_BUF struct buf advice = {0};
    AUTO_BUF struct buf remarks = {0};
    AUTO_BUF struct buf labels = {0};
    struct json_writer json = writer_of(&report->decisions);
    char *service_name = track_service(report, entry);

    entry_add_origin(&origin, entry);
    if (reason_wants_allow(entry_reason(entry)))
        add_allow_rule(&rule, entry, service_name);
    if (entry->outcome != OUTCOME_ALLOWED && !buf_len(&rule))
        add_advice(&advice, entry);
    entry_add_remarks_except(&remarks, entry, OWNER_MEMBERS);
    entry_add_labels(&labels, entry);

    json_write_number(&json, NULL, entry->time_us / 1000);
    json_write_number(&json, NULL, entry_number(entry, "status"));
    json_write_number(&json, NULL, entry_number(entry, "bytes_up"));
    json_write_number(&json, NULL, entry_number(entry, "bytes_down"));
    json_write_number(&json, NULL, entry_number(entry, "duration_us"));
    json_write_number(&json, NULL, is_signed);
    json_write_number(&json, NULL, entry->result_line.len > 0);
    for (size_t i = 0; i < COUNT_OF(members); i++)
        add_word(report, entry_text(entry, members[i]));
    add_word(report, slice_of(outcome_name(entry->outcome)));
    add_word(report, entry->run_id);
    add_word(report, buf_slice(&origin));
    add_word(report, buf_slice(&rule));
    add_word(report, buf_slice(&advice));
    add_word(report, buf_slice(&remarks));
    add_word(report, buf_slice(&labels));
}

static void add_event(struct buf *events, const struct entry *entry, bool is_signed)
{
    AUTO_BUF struct buf remarks = {0};
    struct json_writer json = writer_of(events);

    entry_add_remarks_except(&remarks, entry, OWNER_MEMBERS);
    json_begin_object(&json, NULL);
    json_write_number(&json, "time", entry->time_us / 1000);
    json_write_number(&json, "signed", is_signed);
    add_text(&json, "type", entry->type);
    add_text(&json, "tenant", entry_text(entry, "policy"));
    add_text(&json, "client", entry_text(entry, "client"));
    add_text(&json, "run", entry->run_id);
    add_text(&json, "remarks", buf_slice(&remarks));
    if (entry_is(entry, "start"))
        add_text(&json, "program", entry_text(entry, "program"));
    json_end_object(&json);
}

void report_take(struct report *report, const struct entry *entry)
{
    bool is_signed = signed_lines_claim(&report->signed_lines, entry);

    if (entry->outcome == OUTCOME_NONE)
        add_event(&report->events, entry, is_signed);
    else
        add_decision(report, entry, is_signed);
}

static void add_chain(struct json_writer *json, const struct audit_report *chain)
{
    AUTO_BUF struct buf key = {0};

    json_begin_object(json, NULL);
    json_write_string(json, "result", audit_status_name(chain->standing));
    json_write_number(json, "first", chain->first_seq);
    json_write_number(json, "records", chain->next.seq - chain->first_seq);
    json_write_number(json, "line", chain->bad_line);
    add_text(json, "file", slice_of(basename(chain->file)));
    add_text(json, "run", slice_of(chain->run_id));
    if (chain->standing >= AUDIT_UNREADABLE) {
        add_text(json, "problem", slice_of(chain->problem.text));
    } else {
        audit_public_key_add_text(&key, &chain->key);
        add_text(json, "key", buf_slice(&key));
        add_text(json, "head", audit_hash_slice(&chain->next.prev));
    }
    json_end_object(json);
}

static void add_items(struct json_writer *json, const char *name, const struct buf *items)
{
    json_begin_array(json, name);
    json_write_raw(json, NULL, buf_slice(items));
    json_end_array(json);
}

static void add_data(struct buf *out, const struct report *report,
                     const struct audit_verifier *verifier, const char *caveat)
{
    struct json_writer json = {.out = out};

    json_begin_object(&json, NULL);
    json_begin_array(&json, "chains");
    FOR_EACH (chain, verifier->reports)
        add_chain(&json, chain);
    json_end_array(&json);
    add_text(&json, "caveat", slice_of(caveat));
    add_items(&json, "events", &report->events);
    add_items(&json, "decisions", &report->decisions);
    json_end_object(&json);
}

/* The source expression by which a Content-Security-Policy admits this text and no other. */
static void add_hash(struct buf *out, struct slice text)
{
    unsigned char sum[SHA256_DIGEST_LENGTH];

    if (!SHA256((const unsigned char *)text.ptr, text.len, sum))
        abort();
    buf_add(out, S("'sha256-"));
    encode_base64(out, (struct slice){(const char *)sum, sizeof(sum)});
    buf_add_byte(out, '\'');
}

void report_add_page(struct buf *out, const struct report *report,
                     const struct audit_verifier *verifier, const char *caveat)
{
    AUTO_BUF struct buf script = {0};

    buf_add(&script, data_js);
    buf_add(&script, filter_js);
    buf_add(&script, elements_js);
    buf_add(&script, draw_js);
    for (struct slice rest = report_html; rest.len;) {
        if (slice_skip(&rest, S("{style-hash}")))
            add_hash(out, report_css);
        else if (slice_skip(&rest, S("{script-hash}")))
            add_hash(out, buf_slice(&script));
        else if (slice_skip(&rest, S("{style}")))
            buf_add(out, report_css);
        else if (slice_skip(&rest, S("{script}")))
            buf_add(out, buf_slice(&script));
        else if (slice_skip(&rest, S("{data}")))
            add_data(out, report, verifier, caveat);
        else
            buf_add(out, slice_take(&rest, 1));
    }
}

void report_free(struct report *report)
{
    free_interned(&report->words);
    free_interned(&report->services);
    free_interned(&report->destinations);
    signed_lines_free(&report->signed_lines);
    buf_free(&report->decisions);
    buf_free(&report->events);
}
