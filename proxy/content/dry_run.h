/* What a run would make of a request that is not sent. `explain`, `check` and `audit replay` all
 * ask here, so that they take the same steps as request/pipeline.c and agree with one another. A
 * step that needs something which they do not have is named in `unseen`. Pure. */
#pragma once

#include "content/content.h"

enum unseen {
    UNSEEN_REQUESTS, /* those inside a connection that is inspected */
    UNSEEN_BODY,
    UNSEEN_LOOKUP,
    UNSEEN_METHODS,
    UNSEEN_CREDENTIAL,
    UNSEEN_LOGIN,
    UNSEEN_ENCODING,
    UNSEEN_BUDGET,
    UNSEEN_ADDRESS,
    UNSEEN_COUNT
};

struct unseen_info {
    const char *name, *meaning;
};

const struct unseen_info *unseen_info(enum unseen unseen);

struct unseen_set {
    bool has[UNSEEN_COUNT];
};

/* It borrows from the policy. */
struct dry_run {
    const struct session_values *session; /* borrowed; or NULL */
    struct verdict verdict;
    struct unseen_set unseen; /* what could still change the verdict */
    bool is_tunnelled;        /* so no rule sees a method or a path */
    bool is_on_loopback;      /* of the host, under `keymoat run` */
    struct content_plan plan;
    struct content_verdict content;
};

/* Take every step but the content rules. `head` is NULL for a connection as a whole. */
void dry_run_head(struct dry_run *run, const struct policy *policy,
                  const struct session_values *session, const struct endpoint *endpoint,
                  const struct http_head *head);

/* For a WebSocket, `bytes` is a text message, and the rest is ignored. */
struct dry_run_body {
    struct slice type, encoding, bytes;
};

/* Take every step. With no `body`, a WebSocket or a method that usually has a body is taken to send
 * something unseen, and any other request to send nothing. */
void dry_run_request(struct dry_run *run, const struct policy *policy,
                     const struct session_values *session, const struct test_request *request,
                     const struct dry_run_body *body);

void dry_run_free(struct dry_run *run);

/* Whether the service says where its server reads keys, with or without having one of its own. */
bool dry_run_knows_key_places(const struct service *service);
