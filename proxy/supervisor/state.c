#include "supervisor/state.h"

#include <openssl/evp.h>
#include <openssl/x509.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "audit/signer.h"
#include "base/encode.h"
#include "ca/authority_pack.h"
#include "confine/waiver.h"

bool supervisor_begin(struct supervisor *supervisor, bool marks_sockets, struct error *error)
{
    supervisor->setup = (struct worker_setup)WORKER_SETUP_EMPTY;
    supervisor->monitor.supervisor = supervisor;
    questions_open(&supervisor->questions, supervisor);
    if (!(supervisor->log = audit_log_new(error)) ||
        !(supervisor->counters = counters_new(error)) ||
        !resolver_file_open(&supervisor->hosts, "/etc/hosts", error) ||
        !resolver_file_open(&supervisor->resolv_conf, "/etc/resolv.conf", error))
        return false;

    const struct worker_shared shared = {
        supervisor->log, supervisor->counters, supervisor->hosts.fd, supervisor->resolv_conf.fd,
        marks_sockets,
    };

    return worker_process_open(&supervisor->worker, supervisor, &shared, error);
}

/* Of several tenants, the `start` record has the hash of their hashes. For free(). */
static char *hash_of_all(const struct units *units)
{
    AUTO_BUF struct buf hashes = {0}, hex = {0};
    unsigned char sum[EVP_MAX_MD_SIZE];
    unsigned len;

    if (units_have_one_tenant(units))
        return mem_strdup(units->server_settings->hash);
    FOR_EACH (unit, *units)
        if (unit->kind == UNIT_TENANT && unit->good)
            buf_format(&hashes, "%s\n", unit->good->hash);
    if (!EVP_Digest(buf_slice(&hashes).ptr, buf_len(&hashes), sum, &len, EVP_sha256(), NULL))
        mem_fail();
    encode_hex(&hex, (struct slice){(const char *)sum, len});
    return slice_dup(buf_slice(&hex));
}

static bool begin_log(struct supervisor *supervisor, const struct supervisor_options *options,
                      struct error *error)
{
    struct log_upkeep *upkeep = &supervisor->log_upkeep;
    AUTO_FREE char *hash = hash_of_all(&supervisor->units);

    *upkeep = (struct log_upkeep){.log = supervisor->log,
                                  .key = supervisor->key,
                                  .settings = &supervisor->config->server.audit};
    if (!(upkeep->run_id = log_upkeep_make_run_id(error)))
        return false;
    if (options->names_run) {
        audit_stamp_compose(&supervisor->setup.audit_stamp, upkeep->run_id, options->labels);
        audit_log_set_stamp(supervisor->log, buf_slice(&supervisor->setup.audit_stamp));
    }
    if (!log_upkeep_open(upkeep, options->state_folder, options->audit_path, hash, options->program,
                         error))
        return false;
    supervisor->setup.audit_path = supervisor->audit_path = upkeep->path;
    supervisor->setup.audit_is_file = audit_log_is_file(supervisor->log);
    supervisor->setup.live_run = upkeep->live_runs.entry ? upkeep->live_runs.fd : -1;
    if (!units_have_one_tenant(&supervisor->units))
        FOR_EACH (unit, supervisor->units)
            if (unit->kind == UNIT_TENANT && unit->good)
                audit_record_policy(supervisor->log, unit->good->name, unit->good->hash);
    return audit_log_flush(supervisor->log, error);
}

static bool use_authority(struct supervisor *supervisor, struct authority *authority)
{
    supervisor->authority = authority;
    if (authority)
        authority_pack(&supervisor->setup.authority, authority);
    return authority != NULL;
}

static bool find_authority(struct supervisor *supervisor, const struct supervisor_options *options,
                           struct error *error)
{
    if (options->remote)
        return use_authority(supervisor, remote_authority(options->remote));
    return !options->keeps_authority ||
           use_authority(supervisor, authority_open(options->identity_folder, error));
}

/* A state folder may be read-only from the start. One that has accounts is never done without. */
static bool open_budgets(struct budget_table *table, const struct supervisor_options *options,
                         struct error *error)
{
    if (!options->keeps_budgets)
        return budget_table_open(table, NULL, error);

    AUTO_FREE char *path = mem_format("%s/" BUDGET_TABLE_FILE, options->state_folder);

    if (!file_is_absent(path) || access(options->state_folder, W_OK) == 0)
        return budget_table_open(table, path, error);
    print_line(PRINT_ERROR,
               "cannot write in %s, so budgets that no --store has end with this server",
               options->state_folder);
    return budget_table_open(table, NULL, error);
}

bool supervisor_make_authority(struct supervisor *supervisor, struct error *error)
{
    return supervisor->authority || use_authority(supervisor, authority_generate(error));
}

void supervisor_enter_project(struct supervisor *supervisor, const char *store)
{
    free(supervisor->store);
    supervisor->store = mem_strdup(store);
    supervisor->logins.own = supervisor->store;
}

bool supervisor_open(struct supervisor *supervisor, struct tenant *tenant,
                     const struct supervisor_options *options, struct error *error)
{
    AUTO_FREE char *served = mem_format("%s/" LOGIN_SERVE_FOLDER, options->state_folder);
    struct units *units = &supervisor->units;

    supervisor->state_folder = options->state_folder;
    supervisor->is_live = options->is_live;
    supervisor->logins.shared = options->is_login ? NULL : options->state_folder;
    supervisor_enter_project(supervisor, served);
    supervisor->tenant = tenant;
    supervisor->config = tenant->config;
    supervisor->policy = tenant->policy;
    supervisor->keyring = tenant->keyring;
    supervisor->setup.dns_pool = tenant->config->server.dns_pool;
    supervisor->setup.ask_timeout_ms = options->ask_timeout_ms;
    if (options->remote)
        supervisor->setup.remote = *options->remote;
    if (units->count == 0) {
        struct version *version = version_new();

        version_set_tenant(version, tenant);
        units_accept(units, units_add(units, UNIT_TENANT, NULL), version, false);
    }
    return file_make_folders(options->state_folder, error) &&
           remote_token_open_copy(&supervisor->setup.remote.token, error) &&
           open_budgets(&supervisor->setup.budgets, options, error) &&
           find_authority(supervisor, options, error) &&
           (supervisor->key = audit_key_open(options->state_folder, error)) &&
           begin_log(supervisor, options, error);
}

/* Even -q does not hide these. */
bool supervisor_waive(struct supervisor *supervisor, struct slice waivers, struct error *error)
{
    for (struct slice feature, cause; waiver_take(&waivers, &feature, &cause);) {
        print_line(PRINT_ERROR, "running without %.*s: %.*s", SLICE_ARG(feature), SLICE_ARG(cause));
        audit_record_waiver(supervisor->log, feature, cause);
    }
    return audit_log_flush(supervisor->log, error);
}

void supervisor_flush_log(struct supervisor *supervisor)
{
    struct error error;

    if (!audit_log_flush_unless_busy(supervisor->log, &error))
        print_line(PRINT_ERROR, "%s", error.text);
}

/* A child may outlive a supervisor that is killed, and must not keep the next from its ports. */
pid_t supervisor_fork(struct supervisor *supervisor, const char *name, int fd)
{
    return supervisor_fork_with(supervisor, name, fd, -1);
}

pid_t supervisor_fork_with(struct supervisor *supervisor, const char *name, int fd, int other_fd)
{
    struct descriptors kept = {0};
    pid_t pid = fork();

    if (pid != 0)
        return pid;
    prctl(PR_SET_NAME, name);
    audit_log_enter_child(supervisor->log);
    audit_key_free(STEAL(supervisor->key));
    VEC_PUSH(kept, fd);
    VEC_PUSH(kept, other_fd);
    VEC_PUSH(kept, supervisor->setup.live_run);
    audit_log_list_descriptors(supervisor->log, &kept);
    fd_list_inherited(&kept);
    fd_close_others(&kept);
    free(kept.items);
    return 0;
}

void supervisor_reap(struct supervisor *supervisor)
{
    size_t kept = 0;

    monitor_reap(&supervisor->monitor);
    FOR_EACH (child, supervisor->killed)
        if (waitpid(*child, NULL, WNOHANG) == 0)
            supervisor->killed.items[kept++] = *child;
    supervisor->killed.count = kept;
}

bool supervisor_seal(struct supervisor *supervisor, int exit_status, enum print_level level,
                     struct error *error)
{
    const struct counters *counters = supervisor->counters;

    supervisor->log_upkeep.settings = &supervisor->units.server_settings->audit;

    bool is_sealed = log_upkeep_seal(
        &supervisor->log_upkeep,
        &(struct audit_end){exit_status, counters->allowed, counters->denied, counters->failed},
        error);

    if (is_sealed) {
        print_line(PRINT_DETAIL,
                   "the audit log is sealed; 'keymoat audit verify --head HASH' shows later "
                   "that it still ends in this hash");
        print_line(level, "audit head %s", audit_log_head(supervisor->log).prev.text);
    }
    print_wait_again(-1);
    return is_sealed;
}

void supervisor_free(struct supervisor *supervisor)
{
    worker_process_stop(&supervisor->worker);
    print_wait_again(-1);
    FOR_EACH (child, supervisor->killed)
        waitpid(*child, NULL, 0);
    free(supervisor->killed.items);
    free(supervisor->control.handlers.items);
    poll_loop_free(&supervisor->loop);
    free(supervisor->setup.transparent.items);
    buf_free(&supervisor->setup.proxy_port.root);
    buf_wipe(&supervisor->setup.authority);
    remote_token_close_copy(&supervisor->setup.remote.token);
    buf_free(&supervisor->setup.audit_stamp);
    free(supervisor->store);
    log_upkeep_free(&supervisor->log_upkeep);
    audit_log_free(supervisor->log);
    audit_key_free(supervisor->key);
    resolver_file_close(&supervisor->hosts);
    resolver_file_close(&supervisor->resolv_conf);
    counters_free(supervisor->counters);
    if (supervisor->state_folder)
        fd_close(&supervisor->setup.budgets.fd);
    store_settings_free(&supervisor->setup.store);
    authority_free(supervisor->authority);
    added_rules_free(&supervisor->added_rules);
    units_free(&supervisor->units);
    tenant_free(supervisor->tenant);
}
