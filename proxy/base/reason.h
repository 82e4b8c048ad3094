/* Why a request was refused or failed: the one table of statuses, names and explanations. */
#pragma once

#include "base/macros.h"

enum reason {
    REASON_NONE,
    REASON_HOST_NOT_ALLOWED,
    REASON_REQUEST_NOT_ALLOWED,
    REASON_DENIED_BY_RULE,
    REASON_MISPLACED_CREDENTIAL,
    REASON_FOREIGN_CREDENTIAL,
    REASON_UNSIGNABLE,
    REASON_LOGIN_NOT_ALLOWED,
    REASON_PRIVATE_ADDRESS,
    REASON_CONTENT_RULE,
    REASON_SECRET_DETECTED,
    REASON_APPROVAL_REFUSED,
    REASON_BUDGET,
    REASON_UNAUTHORIZED,
    REASON_CLIENT_LIMIT,
    REASON_BAD_REQUEST,
    REASON_TOO_LARGE,
    REASON_BODY_TOO_LARGE, /* has the same name as REASON_TOO_LARGE, but status 413 */
    REASON_NAME_MISMATCH,
    REASON_CLIENT_TLS,
    REASON_UPSTREAM_DNS,
    REASON_UPSTREAM_CONNECT,
    REASON_UPSTREAM_TLS,
    REASON_UPSTREAM_PROTOCOL,
    REASON_UPSTREAM_LOGIN,
    REASON_UPSTREAM_TIMEOUT,
    REASON_SECRET_UNAVAILABLE,
    REASON_BUSY,
    REASON_AUDIT_UNAVAILABLE,
    REASON_STORE_UNAVAILABLE,
    REASON_COUNT
};

struct reason_info {
    const char *name; /* as in the log and the headers; NULL for REASON_NONE */
    unsigned status;
    const char *meaning; /* completes "keymoat refused this request: " */
    const char *hint;    /* what the person in charge can do about it, or NULL */
};

const struct reason_info *reason_info(enum reason reason);

/* What ended an exchange or a tunnel before it was complete. */
enum cut_by {
    CUT_BY_NONE,
    CUT_BY_CLIENT,
    CUT_BY_SERVER,
    CUT_BY_POLICY,   /* a denial, once it was under way */
    CUT_BY_SHUTDOWN, /* the end of the run, or of draining */
    CUT_BY_COUNT
};

/* As in the log and the metrics; NULL for CUT_BY_NONE. */
const char *cut_name(enum cut_by cut);

/* A denial is a decision about the request. Anything else is a failure to carry it out. */
static inline bool reason_is_denial(enum reason reason)
{
    return reason_info(reason)->status < 500;
}

/* Whether all that is missing is a rule that allows. */
static inline bool reason_wants_allow(enum reason reason)
{
    return reason == REASON_HOST_NOT_ALLOWED || reason == REASON_REQUEST_NOT_ALLOWED;
}
