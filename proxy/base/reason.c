#include "base/reason.h"

static const struct reason_info reasons[REASON_COUNT] = {
    [REASON_HOST_NOT_ALLOWED] = {"host_not_allowed", 403,
                                 "the policy does not list this destination", NULL},
    [REASON_REQUEST_NOT_ALLOWED] = {"request_not_allowed", 403,
                                    "the policy lists this host, but not this method and path",
                                    NULL},
    [REASON_DENIED_BY_RULE] = {"denied_by_rule", 403, "a rule forbids it",
                               "No --allow overrides this."},
    [REASON_MISPLACED_CREDENTIAL] = {"misplaced_credential", 403,
                                     "it carries a placeholder that is not meant for it",
                                     "Send it without the placeholder, or allow the request in "
                                     "the service that owns the credential."},
    [REASON_FOREIGN_CREDENTIAL] = {"foreign_credential", 403,
                                   "it carries a credential that keymoat did not hand out",
                                   "Use the placeholder, or set 'foreign_credentials: allow' on "
                                   "the service."},
    [REASON_UNSIGNABLE] = {"unsignable", 403, "it cannot be signed with the real keys", NULL},
    [REASON_LOGIN_NOT_ALLOWED] = {"login_not_allowed", 403, "the policy does not allow this login",
                                  NULL},
    [REASON_PRIVATE_ADDRESS] = {"private_address", 403, "the host's address is not a public one",
                                "If that is intended, list the address under 'allow_addresses' "
                                "in the policy."},
    [REASON_CONTENT_RULE] = {"content_rule", 403, "a content rule forbids it",
                             "No --allow overrides this."},
    [REASON_SECRET_DETECTED] = {"secret_detected", 403, "it would give away a secret",
                                "Take the secret out of the file or the conversation that it "
                                "came from."},
    [REASON_APPROVAL_REFUSED] = {"approval_refused", 403, "it needs a person's approval",
                                 "While one waits, 'keymoat approve' outside answers it."},
    [REASON_BUDGET] = {"budget", 429, "it would exceed a budget", NULL},
    [REASON_UNAUTHORIZED] = {"unauthorized", 407, "the client has no valid token for this gateway",
                             "Make one with 'keymoat token', or get a JWT that 'admit' accepts."},
    [REASON_CLIENT_LIMIT] = {"client_limit", 429,
                             "the client or its policy has used up its share of the gateway",
                             "Try again when some have ended, or raise --client-limit."},
    [REASON_BAD_REQUEST] = {"bad_request", 400, "it is malformed or ambiguous", NULL},
    [REASON_TOO_LARGE] = {"too_large", 431, "it is too large", NULL},
    [REASON_BODY_TOO_LARGE] = {"too_large", 413,
                               "its body is too large for a content rule to judge",
                               "The limit is the service's 'body_limit', by default 32MiB."},
    [REASON_NAME_MISMATCH] = {"name_mismatch", 421, "it names two different hosts or ports",
                              "The TLS server name, the URL, the Host header and the port dialled "
                              "must agree."},
    [REASON_CLIENT_TLS] = {"client_tls", 502, "the client did not accept keymoat's certificate",
                           "Have it trust the file that SSL_CERT_FILE names. If it pins "
                           "certificates, list the host as tls:// instead."},
    [REASON_UPSTREAM_DNS] = {"upstream_dns", 502, "the host's name did not resolve", NULL},
    [REASON_UPSTREAM_CONNECT] = {"upstream_connect", 502, "the server could not be reached", NULL},
    [REASON_UPSTREAM_TLS] = {"upstream_tls", 502, "the server could not be verified",
                             "If it uses a private CA, list that under 'ca_files' in the policy."},
    [REASON_UPSTREAM_PROTOCOL] = {"upstream_protocol", 502, "the server gave no valid answer",
                                  NULL},
    [REASON_UPSTREAM_LOGIN] = {"upstream_login", 502, "the login at the server failed", NULL},
    [REASON_UPSTREAM_TIMEOUT] = {"upstream_timeout", 504, "the server did not answer in time",
                                 NULL},
    [REASON_SECRET_UNAVAILABLE] = {"secret_unavailable", 502,
                                   "its credential could not be obtained", NULL},
    [REASON_BUSY] = {"busy", 503, "there is no room to hold so large a body",
                     "Try again when some have ended."},
    [REASON_AUDIT_UNAVAILABLE] =
        {"audit_unavailable", 503, "the audit log cannot be written",
         "Make room on the disk that holds the log, or see to its reader."},
    [REASON_STORE_UNAVAILABLE] = {"store_unavailable", 503,
                                  "the store of budgets and revocations is unavailable",
                                  "Try again: keymoat goes on as soon as it is back."},
};

const struct reason_info *reason_info(enum reason reason)
{
    return &reasons[reason];
}

const char *cut_name(enum cut_by cut)
{
    static const char *const names[CUT_BY_COUNT] = {[CUT_BY_CLIENT] = "client",
                                                    [CUT_BY_SERVER] = "server",
                                                    [CUT_BY_POLICY] = "policy",
                                                    [CUT_BY_SHUTDOWN] = "shutdown"};

    return names[cut];
}
