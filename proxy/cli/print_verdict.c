#include "cli/print_verdict.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/escape.h"

void print_result_line(const char *format, ...)
{
    AUTO_BUF struct buf line = {0};
    char *made;
    va_list args;

    va_start(args, format);
    int length = vasprintf(&made, format, args);
    va_end(args);

    AUTO_FREE char *text = mem_must(length < 0 ? NULL : made);

    escape_printable(&line, slice_of(text));
    puts(buf_string(&line));
}

void write_location_members(struct json_writer *json, struct source_location place)
{
    json_write_string(json, "file", place.file);
    if (place.line) {
        json_write_number(json, "line", place.line);
        json_write_number(json, "column", place.column);
    } else {
        json_write_null(json, "line");
        json_write_null(json, "column");
    }
}

const char *verdict_word(const struct verdict *verdict)
{
    return verdict->allow ? "allow" : verdict->asks ? "ask" : "deny";
}

void write_added_methods_member(struct json_writer *json, const struct added_methods *added)
{
    json_write_string(json, "added_methods", added->list[0] ? added->list : NULL);
}

void write_unseen_member(struct json_writer *json, const struct unseen_set *unseen)
{
    json_begin_array(json, "depends_on");
    for (enum unseen each = 0; each < UNSEEN_COUNT; each++)
        if (unseen->has[each])
            json_write_string(json, NULL, unseen_info(each)->name);
    json_end_array(json);
}

void write_verdict_members(struct json_writer *json, const struct test_request *request,
                           const struct dry_run *run)
{
    const struct verdict *verdict = &run->verdict;
    AUTO_FREE char *remedy = verdict_remedy(request, run);
    AUTO_BUF struct buf text = {0};

    test_request_add_text(&text, request);
    json_write_string(json, "request", buf_string(&text));
    write_added_methods_member(json, &verdict->added_methods);
    json_write_string(json, "verdict", verdict_word(verdict));
    json_write_string(json, "reason", reason_info(verdict->reason)->name);
    json_write_string(json, "detail", verdict->allow ? NULL : verdict_explanation(verdict));
    json_write_string(json, "service", verdict->service ? verdict->service->name : NULL);
    json_write_string(json, "rule", verdict->rule ? verdict->rule->text : NULL);
    json_write_string(json, "allow", remedy);
    json_begin_array(json, "credentials");
    FOR_EACH (service, verdict->allowing)
        FOR_EACH (credential, (*service)->credentials)
            json_write_string(json, NULL, credential->name);
    json_end_array(json);
    write_unseen_member(json, &run->unseen);
    write_location_members(json,
                           verdict->rule ? verdict->rule->place : (struct source_location){0});
}

char *verdict_remedy(const struct test_request *request, const struct dry_run *run)
{
    const struct verdict *verdict = &run->verdict;
    AUTO_BUF struct buf hint = {0};
    struct http_head head = test_request_head(request);

    if (verdict->reason != REASON_HOST_NOT_ALLOWED && verdict->reason != REASON_REQUEST_NOT_ALLOWED)
        return NULL;
    if (run->unseen.has[UNSEEN_REQUESTS]) /* a tunnel may not overlap an inspected host */
        return NULL;
    if (request->endpoint.scheme == SCHEME_POSTGRES) /* an --allow brings no credential */
        return NULL;
    head.form_methods = slice_of(verdict->added_methods.list);
    policy_add_allow_hint(&hint, verdict_service_to_extend(verdict), &request->endpoint,
                          request->method ? &head : NULL);
    return slice_dup(buf_slice(&hint));
}

const char *verdict_explanation(const struct verdict *verdict)
{
    return verdict->detail ? verdict->detail : reason_info(verdict->reason)->meaning;
}
