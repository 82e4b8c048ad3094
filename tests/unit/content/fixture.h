/* Judging a request by the content rules of a one-service policy. */
#pragma once

#include "content/body.h"
#include "tests/unit/config/fixture.h"

#define RULES(keys) LOAD(.text = "services: {s: {hosts: a.test, allow: all, " keys "}}")

/* By default a POST of JSON to /. An empty `type` leaves the field out. */
struct sample {
    const char *method, *target, *type, *body;
    size_t len; /* if the body holds NUL */
    struct http_field field;
    const char *upgrade;
    const struct content_request *keys;
};

static inline struct content_plan plan_for(const struct policy *policy,
                                           const struct http_head *head)
{
    return content_plan(&(struct service_set){{policy->services.items[0]}, 1}, head, NULL);
}

static inline struct content_verdict hear(const struct policy *policy, struct sample sample)
{
    struct http_field fields[] = {
        sample.field,
        {S("Content-Type"), slice_of(sample.type ? sample.type : "application/json"), false},
    };
    struct http_head head = {
        .method = slice_of(sample.method ? sample.method : "POST"),
        .target = slice_of(sample.target ? sample.target : "/"),
        .upgrade = slice_of(sample.upgrade),
        .fields = {fields, fields[1].value.len ? 2 : 1},
    };
    CLEANUP(content_plan_free) struct content_plan plan = plan_for(policy, &head);
    struct content_request request = sample.keys ? *sample.keys : (struct content_request){0};
    struct content_verdict verdict = {0};
    size_t len = sample.len ? sample.len : slice_of(sample.body).len;
    AUTO_FREE char *exact = mem_alloc(len ? len : 1); /* so that a read past the end is caught */

    memcpy(exact, len ? sample.body : "", len);
    request.head = &head;
    request.body = (struct slice){exact, len};
    content_judge(&plan, &request, &verdict);
    return verdict;
}

#define AUTO_VERDICT CLEANUP(content_verdict_free) struct content_verdict

static inline void expect(const struct policy *policy, enum reason reason, struct sample sample)
{
    AUTO_VERDICT verdict = hear(policy, sample);

    if (verdict.reason != reason)
        fail_msg("%s %s: got %s (%s)", sample.target ? sample.target : "/",
                 sample.body ? sample.body : "",
                 verdict.reason ? reason_info(verdict.reason)->name : "a pass",
                 buf_string(&verdict.detail));
}

#define assert_passes(policy, ...) expect(policy, REASON_NONE, (struct sample){__VA_ARGS__})
#define assert_forbidden(policy, ...) \
    expect(policy, REASON_CONTENT_RULE, (struct sample){__VA_ARGS__})
#define assert_doubted(policy, ...) expect(policy, REASON_BAD_REQUEST, (struct sample){__VA_ARGS__})

#define FOR_TEXT(text, ...)                                                          \
    for (const char *const *each_ = (const char *const[]){__VA_ARGS__, NULL}, *text; \
         (text = *each_); each_++)

/* `seed` with a few bytes changed to, or added from, `alphabet`, or taken out. */
static inline void mutate(struct random *random, struct slice seed, struct slice alphabet,
                          struct buf *out)
{
    buf_clear(out);
    for (size_t edits = 1 + random_below(random, 3); edits > 0; edits--) {
        buf_add(out, slice_take(&seed, random_below(random, seed.len + 1)));
        slice_take(&seed, random_below(random, 3));
        random_add(random, out, alphabet, 2);
    }
    buf_add(out, seed);
}
