/* For targets that need a policy: loading one, and judging a body by its content rules. */
#pragma once

#include <ftw.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "config/load.h"
#include "content/body.h"
#include "tests/fuzz/fuzz.h"

static struct error error;

/* For a call that reports in `error`. */
#define MUST(call) CHECK((call) || fprintf(stderr, "%s\n", error.text) < 0)

/* The path of a file in memory, which holds `content` until the next call. */
static inline const char *file_of(struct slice content)
{
    static char path[32];
    static int fd = -1;

    fd_close(&fd);
    fd = memfd_create("input", MFD_CLOEXEC);
    CHECK(fd >= 0 && fd_write_all(fd, content));
    snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
    return path;
}

static char *scratch;

static inline int remove_entry(const char *path, UNUSED const struct stat *info, UNUSED int kind,
                               UNUSED struct FTW *dir_walk)
{
    return remove(path);
}

static inline void remove_scratch(void)
{
    nftw(scratch, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static inline void make_scratch(void)
{
    scratch = mem_format("%s/keymoat-fuzz-XXXXXX", getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
    CHECK(mkdtemp(scratch) && atexit(remove_scratch) == 0);
}

static inline struct config *config_of(const char *text)
{
    char *path = (char *)file_of(slice_of(text));
    struct config *config = config_load(&(struct policy_options){.policies = {&path, 1}}, &error);

    MUST(config);
    return config;
}

static inline struct policy *policy_of(const char *text)
{
    AUTO_CONFIG struct config *config = config_of(text);

    return STEAL(config->policy);
}

#define RULES(keys) policy_of("services: {s: {hosts: a.test, allow: all, " keys "}}")

/* By default a POST of JSON to /, all at once. */
struct sample {
    struct slice target, body;
    const char *type, *coding;
    enum cut cut;
};

static inline struct content_plan plan_for(const struct policy *policy,
                                           const struct http_head *head)
{
    return content_plan(&(struct service_set){{policy->services.items[0]}, 1}, head, NULL);
}

/* As the worker does: gather no more than is wanted, and judge that. */
static inline struct content_verdict hear(const struct policy *policy, struct sample sample)
{
    struct http_field fields[] = {
        {S("Content-Type"), slice_of(sample.type ? sample.type : "application/json"), false},
        {S("Content-Encoding"), slice_of(sample.coding), false},
    };
    const struct http_head head = {
        .method = S("POST"),
        .target = sample.target.len ? sample.target : S("/"),
        .fields = {fields, COUNT_OF(fields)},
        .body = HTTP_BODY_STREAMED,
    };
    CLEANUP(content_plan_free) struct content_plan plan = plan_for(policy, &head);
    struct content_request request = {.head = &head};
    struct content_verdict verdict = {0};
    CLEANUP(body_free) struct body body;

    CHECK(plan.count);
    body_open(&body, &plan, &head);
    for (struct slice sent = {sample.body.ptr, 0}; sample.body.len;) {
        sent.len += take_piece(&sample.body, sample.cut).len;
        body_advance(&body, sent);
    }
    body_end(&body);
    if (body.state == BODY_REFUSED)
        return (struct content_verdict){.reason = body.failure.reason};
    body_lend(&body, &request);

    AUTO_FREE char *exact = mem_alloc(request.body.len + 1); /* so that a read past it is caught */

    request.body.ptr = memcpy(exact + 1, request.body.ptr, request.body.len);
    content_judge(&plan, &request, &verdict);
    CHECK(is_printable(buf_slice(&verdict.detail)) && is_printable(buf_slice(&verdict.subject)));
    return verdict;
}

#define AUTO_VERDICT CLEANUP(content_verdict_free) struct content_verdict

static inline enum reason reason_for(const struct policy *policy, struct sample sample)
{
    AUTO_VERDICT verdict = hear(policy, sample);

    return verdict.reason;
}
