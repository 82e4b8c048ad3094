#include "config.h"

#include "audit/record.h"

#include <sys/wait.h>

#include "http/message.h"
#include "json/writer.h"

static struct json_writer begin(struct audit_log *log, struct slice type)
{
    return json_writer_resume(audit_log_begin(log, type));
}

/* Empty text is left out, and long text is cut. */
static inline void add_text(struct json_writer *json, const char *name, struct slice text)
{
    if (text.len)
        json_write_text(json, name, slice_take(&text, AUDIT_TEXT_MAX));
}

static inline void add_string(struct json_writer *json, const char *name, const char *text)
{
    add_text(json, name, slice_of(text));
}

static void finish(struct json_writer *json)
{
    json_end_object(json);
    json_end_line(json);
}

/* `pairs` has KEY=VALUE and a newline for each. A record is flat, so each is a member of its own.
 */
static void add_pairs(struct json_writer *json, const char *prefix, struct slice pairs)
{
    AUTO_BUF struct buf name = {0};

    for (struct slice value, key; slice_split(&pairs, '\n', &value);) {
        slice_split(&value, '=', &key);
        buf_clear(&name);
        buf_add(&name, slice_of(prefix));
        buf_add(&name, key);
        json_write_name(json, buf_slice(&name));
        json_write_text(json, NULL, value);
    }
}

static void add_caller(struct json_writer *json, const struct audit_caller *caller)
{
    if (!caller)
        return;
    add_string(json, "policy", caller->policy);
    add_string(json, "client", caller->client);
    add_string(json, "token", caller->token);
    add_string(json, "peer", caller->peer);
    add_pairs(json, AUDIT_SESSION_PREFIX, caller->session);
}

void audit_stamp_compose(struct buf *out, const char *run_id, struct slice labels)
{
    struct json_writer json = json_writer_resume(out);

    add_string(&json, "run", run_id);
    add_pairs(&json, AUDIT_LABEL_PREFIX, labels);
}

/* Each file says what its run agreed to, since another run may be the one to remove it. */
static void add_retention(struct json_writer *json, const struct audit_settings *settings)
{
    if (settings->keep_ms)
        json_write_number(json, "keep_ms", settings->keep_ms);
    if (settings->keep_size)
        json_write_number(json, "keep_size", settings->keep_size);
}

void audit_record_start(struct audit_log *log, const struct audit_start *start,
                        const struct audit_key *key)
{
    AUTO_BUF struct buf public_key = {0};
    struct json_writer json = begin(log, S("start"));

    audit_public_key_add_text(&public_key, audit_key_public(key));
    json_write_number(&json, "format", AUDIT_FORMAT);
    json_write_number(&json, "revision", AUDIT_REVISION);
    add_text(&json, "version", S(PACKAGE_VERSION));
    add_string(&json, "run_id", start->run_id);
    add_string(&json, "policy_hash", start->policy_hash);
    add_text(&json, "public_key", buf_slice(&public_key));
    add_string(&json, "program", start->program);
    add_retention(&json, start->settings);
    finish(&json);
}

static void add_decision(struct json_writer json, const struct audit_decision *decision)
{
    json_write_number(&json, "id", decision->id);
    add_text(&json, "method", decision->method);
    add_text(&json, "added_methods", decision->added_methods);
    if (decision->endpoint) {
        add_string(&json, "scheme", scheme_name(decision->endpoint->scheme));
        add_text(&json, "host", hostname_slice(&decision->endpoint->host));
        json_write_number(&json, "port", decision->endpoint->port);
    }
    add_text(&json, "path", http_target_path(decision->target));
    add_text(&json, "verdict", decision->allow ? S("allow") : S("deny"));
    add_string(&json, "reason", reason_info(decision->reason)->name);
    add_string(&json, "service", decision->service);
    add_string(&json, "rule", decision->rule);
    add_string(&json, "credential", decision->credential);
    add_caller(&json, decision->caller);
    add_text(&json, "content", decision->content);
    finish(&json);
}

void audit_record_request(struct audit_log *log, const struct audit_decision *decision)
{
    add_decision(begin(log, S("request")), decision);
}

void audit_record_connect(struct audit_log *log, const struct audit_decision *decision)
{
    add_decision(begin(log, S("connect")), decision);
}

void audit_record_result(struct audit_log *log, const struct audit_result *result)
{
    struct json_writer json = begin(log, S("result"));

    json_write_number(&json, "id", result->id);
    if (result->status)
        json_write_number(&json, "status", result->status);
    json_write_number(&json, "bytes_up", result->bytes_up);
    json_write_number(&json, "bytes_down", result->bytes_down);
    json_write_number(&json, "duration_us", result->duration_us);
    if (result->upstream) {
        struct address_text upstream = address_format(result->upstream);

        add_string(&json, "upstream", upstream.text);
    }
    add_string(&json, "reason", reason_info(result->reason)->name);
    add_string(&json, "cut", cut_name(result->cut));
    if (result->restarted_as)
        json_write_number(&json, "restarted_as", result->restarted_as);
    add_text(&json, "added_methods", result->added_methods);
    finish(&json);
}

void audit_record_secret(struct audit_log *log, const struct audit_secret *secret)
{
    struct json_writer json = begin(log, S("secret"));

    add_string(&json, "event", secret->event);
    if (secret->request_id)
        json_write_number(&json, "id", *secret->request_id);
    add_string(&json, "service", secret->service);
    add_string(&json, "credential", secret->credential);
    add_string(&json, "detail", secret->detail);
    finish(&json);
}

void audit_record_approval(struct audit_log *log, const struct audit_approval *approval)
{
    struct json_writer json = begin(log, S("approval"));

    json_write_number(&json, "id", approval->id);
    add_string(&json, "answer", approval->answer);
    add_string(&json, "by", approval->by);
    add_string(&json, "service", approval->service);
    add_string(&json, "rule", approval->rule);
    add_caller(&json, approval->caller);
    finish(&json);
}

void audit_record_dns(struct audit_log *log, struct slice name)
{
    struct json_writer json = begin(log, S("dns"));

    add_text(&json, "name", name);
    finish(&json);
}

void audit_record_lookup(struct audit_log *log, struct slice name, const char *record_type)
{
    struct json_writer json = begin(log, S("lookup"));

    add_text(&json, "name", name);
    add_text(&json, "query", slice_of(record_type));
    finish(&json);
}

void audit_record_end(struct audit_log *log, const struct audit_end *end)
{
    struct json_writer json = begin(log, S("end"));

    json_write_number(&json, "exit_status", (unsigned)end->exit_status);
    json_write_number(&json, "allowed", end->allowed);
    json_write_number(&json, "denied", end->denied);
    json_write_number(&json, "failed", end->failed);
    finish(&json);
}

void audit_record_waiver(struct audit_log *log, struct slice feature, struct slice cause)
{
    struct json_writer json = begin(log, S("waiver"));

    add_text(&json, "feature", feature);
    add_text(&json, "cause", cause);
    finish(&json);
}

void audit_record_exposure(struct audit_log *log, const char *file)
{
    struct json_writer json = begin(log, S("exposure"));

    add_string(&json, "file", file);
    finish(&json);
}

void audit_record_signature(struct audit_log *log, const struct audit_signature *signature)
{
    struct json_writer json = begin(log, S("signature"));

    add_string(&json, "event", signature->cause ? "refused" : "signed");
    add_text(&json, "key", signature->key);
    add_text(&json, "hash", signature->hash);
    add_text(&json, "user", signature->user);
    if (signature->host) {
        add_string(&json, "host", signature->host->host.text);
        json_write_number(&json, "port", signature->host->port);
    }
    add_text(&json, "host_key", signature->host_key);
    add_string(&json, "cause", signature->cause);
    finish(&json);
}

void audit_record_learn(struct audit_log *log, const char *file)
{
    struct json_writer json = begin(log, S("learn"));

    add_string(&json, "file", file);
    finish(&json);
}

void audit_record_live(struct audit_log *log)
{
    struct json_writer json = begin(log, S("live"));

    finish(&json);
}

void audit_record_allow(struct audit_log *log, const char *rule, bool is_once)
{
    struct json_writer json = begin(log, S("allow"));

    add_string(&json, "rule", rule);
    add_string(&json, "for", is_once ? "once" : "run");
    finish(&json);
}

void audit_record_publish(struct audit_log *log, uint16_t host_port, uint16_t port)
{
    struct json_writer json = begin(log, S("publish"));

    json_write_number(&json, "host_port", host_port);
    json_write_number(&json, "port", port);
    finish(&json);
}

void audit_record_exec(struct audit_log *log, const char *program)
{
    struct json_writer json = begin(log, S("exec"));

    add_text(&json, "program", slice_of(program));
    finish(&json);
}

void audit_record_policy(struct audit_log *log, const char *name, const char *policy_hash)
{
    struct json_writer json = begin(log, S("policy"));

    add_string(&json, "policy", name);
    add_string(&json, "policy_hash", policy_hash);
    finish(&json);
}

void audit_record_reload(struct audit_log *log, const struct audit_reload *reload)
{
    struct json_writer json = begin(log, S("reload"));

    add_string(&json, "policy", reload->policy);
    add_string(&json, "part", reload->part);
    add_string(&json, "policy_hash", reload->policy_hash);
    add_string(&json, "error", reload->error);
    if (reload->is_removed)
        json_write_bool(&json, "removed", true);
    finish(&json);
}

void audit_record_continue(struct audit_log *log, const struct audit_start *start,
                           const struct audit_key *key)
{
    AUTO_BUF struct buf public_key = {0};
    struct json_writer json = begin(log, S("continue"));

    audit_public_key_add_text(&public_key, audit_key_public(key));
    json_write_number(&json, "format", AUDIT_FORMAT);
    json_write_number(&json, "revision", AUDIT_REVISION);
    add_string(&json, "run_id", start->run_id);
    add_text(&json, "public_key", buf_slice(&public_key));
    add_retention(&json, start->settings);
    finish(&json);
}

void audit_record_recovered(struct audit_log *log, const struct audit_recovered *recovered)
{
    struct json_writer json = begin(log, S("recovered"));

    add_string(&json, "run_id", recovered->run_id);
    add_string(&json, "file", recovered->file);
    if (recovered->end) {
        json_write_number(&json, "last_seq", recovered->end->seq - 1);
        add_string(&json, "head", recovered->end->prev.text);
        json_write_number(&json, "torn_bytes", recovered->torn_bytes);
    }
    finish(&json);
}

void audit_record_pruned(struct audit_log *log, const char *run_id, const char *file)
{
    struct json_writer json = begin(log, S("pruned"));

    add_string(&json, "run_id", run_id);
    add_string(&json, "file", file);
    finish(&json);
}

void audit_record_worker_lost(struct audit_log *log, int wait_status)
{
    struct json_writer json = begin(log, S("worker_lost"));

    if (WIFSIGNALED(wait_status))
        json_write_number(&json, "signal", (unsigned)WTERMSIG(wait_status));
    else
        json_write_number(&json, "exit_status", (unsigned)WEXITSTATUS(wait_status));
    finish(&json);
}
