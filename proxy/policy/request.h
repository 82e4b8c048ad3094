/* A request as rules see it: its path, and every method that a server might take it to have. */
#pragma once

#include "base/reason.h"
#include "http/message.h"
#include "policy/path.h"
#include "policy/session_values.h"

struct method {
    char name[HTTP_METHOD_MAX + 1];
};

struct request_view {
    struct method methods[METHODS_PER_REQUEST_MAX]; /* its own, then those it adds; all distinct */
    size_t method_count;
    const struct session_values *session; /* whose it is; NULL until the caller sets it */
    struct path path;
};

/* A request's methods other than its own, with commas between. */
struct added_methods {
    char list[(METHODS_PER_REQUEST_MAX - 1) * (HTTP_METHOD_MAX + 1)];
};

/* Why a request is refused whatever the policy says. It is zeroed if there is no such reason. */
struct objection {
    enum reason reason;
    const char *detail;
};

/* `view` borrows from `head`. */
MUST_USE struct objection request_view_init(struct request_view *view,
                                            const struct http_head *head);

void request_view_list_added(const struct request_view *view, struct added_methods *added);

/* Whether it is GET or HEAD, to which a body adds POST. */
bool method_is_read(struct slice name);

/* Whether it can send the server as much as a POST can, although its method is for reading. */
bool request_implies_post(const struct http_head *head);

/* Whether a server might take this key of a query or a form, still encoded, to name a method. */
bool method_is_override_key(struct slice key);

/* Room for any override's name or method, and one byte more to detect a longer one. */
struct query_word {
    char bytes[HTTP_METHOD_MAX + 1];
};

/* Decode the start of a query's key or value, less leading spaces. A NUL ends it, as in PHP. */
struct slice query_word_decode(struct slice text, struct query_word *word);

/* A method is letters, digits, '-' and '_', and starts with a letter. The result is in upper
 * case. */
MUST_USE bool method_parse(struct slice text, struct method *method);

/* Whether it is a registered or customary method, as opposed to a likely misspelling. */
bool method_is_known(const char *name);

/* Why no policy can allow this method, or NULL. */
const char *method_ban(const char *name);
