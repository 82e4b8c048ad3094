/* Policies, and the settings of package managers. Form feeds part the input: first comes the
 * policy, and then each further file or program's output that is asked for.
 *
 * While a policy loads, this file answers in the machine's place (see --wrap in module.am), so no
 * input can name anything here. A worker must compile the same rules from the packed bundle, and
 * ask the machine nothing. A bundle with damage in it must be refused, or be a policy.
 *
 * The policy is also loaded as a confined tenant's, which must reach nothing of the operator's.
 *
 * Seeds: policies/ tests/unit/config/ tests/unit/policy/test_decide docs/ README
 * Seeds: tests/e2e/test_minting tests/e2e/test_sources tests/e2e/test_networks
 * Words: proxy/config/keys_ proxy/registry/ */
#include <errno.h>
#include <glob.h>
#include <sys/stat.h>

#include "base/spawn.h"
#include "config/bundle.h"
#include "config/load.h"
#include "policy/decide.h"
#include "tests/fuzz/fuzz.h"

/* The fuzzer itself calls some of the same functions. */
static enum {
    FUZZER,
    RESOLVING,
    COMPILING
} stage;
static struct slice unread;

/* Everything exists but what is named so. */
static bool exists(const char *subject)
{
    CHECK(stage == RESOLVING);
    errno = ENOENT;
    return !strstr(subject, "absent");
}

static bool give_next_part(const char *subject, struct buf *out, struct error *error)
{
    struct slice part;

    if (!exists(subject) || !unread.len)
        return error_errno(error, "cannot read %s", subject);
    slice_split(&unread, '\f', &part);
    buf_add(out, part);
    return true;
}

#define WRAP(type, name, ...)        \
    type __real_##name(__VA_ARGS__); \
    type __wrap_##name(__VA_ARGS__); \
    type __wrap_##name(__VA_ARGS__)

WRAP(bool, file_read, const char *path, UNUSED size_t max, struct buf *out, struct error *error)
{
    return give_next_part(path, out, error);
}

WRAP(bool, confined_file_read, const char *path, UNUSED size_t entry_len, UNUSED size_t max,
     struct buf *out, struct error *error)
{
    return give_next_part(path, out, error);
}

WRAP(bool, spawn_capture, const struct spawn *spawn, struct buf *out, struct error *error)
{
    return give_next_part(spawn->path, out, error);
}

WRAP(const char *, getenv, const char *name)
{
    if (stage == FUZZER)
        return __real_getenv(name);
    exists(name);
    return strcmp(name, "HOME") == 0 ? "/home/user" : strcmp(name, "PATH") == 0 ? "/bin" : NULL;
}

WRAP(int, stat, const char *path, struct stat *info)
{
    if (stage == FUZZER)
        return __real_stat(path, info);
    *info = (struct stat){.st_mode = S_IFREG | 0700, .st_ino = slice_hash(slice_of(path))};
    return exists(path) ? 0 : -1;
}

WRAP(int, access, const char *path, int mode)
{
    if (stage == FUZZER)
        return __real_access(path, mode);
    return exists(path) ? 0 : -1;
}

WRAP(char *, path_real, const char *path)
{
    return exists(path) ? mem_strdup(path[0] == '/' ? path : "/work") : NULL;
}

WRAP(ssize_t, readlink, const char *path, char *target, size_t size)
{
    if (stage == FUZZER)
        return __real_readlink(path, target, size);
    exists(path);
    errno = EINVAL;
    return -1;
}

WRAP(int, glob, const char *pattern, UNUSED int flags, UNUSED void *on_error, glob_t *found)
{
    exists(pattern);
    *found = (glob_t){.gl_pathc = 1, .gl_pathv = mem_alloc(2 * sizeof(char *))};
    found->gl_pathv[0] = mem_strdup(pattern);
    return 0;
}

static struct config *load(struct slice input, struct error *error)
{
    char *names[] = {(char[]){"/policy.yaml"}};

    unread = input;
    stage = RESOLVING;

    struct config *config = config_load(&(struct policy_options){.policies = {names, 1}}, error);

    stage = FUZZER;
    return config;
}

static struct config *load_as_tenant(struct slice input)
{
    char *names[] = {(char[]){"anthropic"}};
    const struct confined_tenant tenant = {"team", "/tenants/team.yaml", "/secrets"};
    struct error error;

    unread = input;
    stage = RESOLVING;

    struct config *config =
        config_load(&(struct policy_options){.policies = {names, 1}, .tenant = &tenant}, &error);

    stage = FUZZER;
    return config;
}

static void check_own_sources(const struct credential *credential)
{
    FOR_EACH (source, credential->sources)
        CHECK(source->kind == SOURCE_SETTING || source->kind == SOURCE_LOGIN ||
              (source->is_confined && slice_starts(slice_of(source->name), S("/secrets/team/"))));
}

static void check_confinement(struct slice input)
{
    AUTO_CONFIG struct config *config = load_as_tenant(input);

    if (!config)
        return;
    FOR_EACH (service, config->policy->services) {
        const struct route *route = (*service)->route;

        CHECK(!route->allow_addresses.count && !route->connect_to.count && !route->ca_files.count &&
              !route->client_cert);
        if (strcmp((*service)->name, "anthropic") == 0)
            CHECK((*service)->hosts.count == 1 && (*service)->credentials.count == 1);
        else
            FOR_EACH (credential, (*service)->credentials)
                check_own_sources(credential);
    }
}

static struct policy *compile(struct slice packed)
{
    CLEANUP(bundle_free) struct bundle bundle = {0};
    struct unpacker in = {.rest = packed};
    struct error error;

    stage = COMPILING;
    bundle_unpack(&in, &bundle);

    struct policy *policy = unpack_is_whole(&in) ? policy_compile(&bundle, &error) : NULL;

    stage = FUZZER;
    return policy;
}

static void check_verdict(const struct policy *policy, const struct test_request *request)
{
    struct verdict verdict = policy_decide_test(policy, request);

    CHECK(verdict.allow == (verdict.reason == REASON_NONE));
    CHECK(!verdict.allow || (verdict.service && verdict.allowing.count && verdict.listing.count));
}

static void check_policy(const struct policy *policy)
{
    FOR_EACH (test, policy->tests)
        check_verdict(policy, &test->request);
    FOR_EACH (service, policy->services) {
        CHECK((*service)->route);
        FOR_EACH (host, (*service)->hosts)
            CHECK(host->is_wildcard || policy_lists_exact_host(policy, &host->endpoint.host));
    }
}

static void check_same_rules(const struct policy *policy, const struct policy *compiled)
{
    CHECK(compiled && compiled->services.count == policy->services.count &&
          compiled->routes.count == policy->routes.count);
    for (size_t i = 0; i < policy->services.count; i++) {
        const struct service *a = policy->services.items[i], *b = compiled->services.items[i];

        CHECK(strcmp(a->name, b->name) == 0 && a->hosts.count == b->hosts.count &&
              a->allow.count == b->allow.count && a->deny.count == b->deny.count &&
              a->content.count == b->content.count && a->credentials.count == b->credentials.count);
        for (size_t j = 0; j < a->credentials.count; j++)
            CHECK(credential_shares_secret(&a->credentials.items[j], &b->credentials.items[j]));
    }
    FOR_EACH (test, policy->tests)
        CHECK(policy_decide_test(policy, &test->request).reason ==
              policy_decide_test(compiled, &test->request).reason);
}

FUZZ(input)
{
    struct error error = {""};
    AUTO_CONFIG struct config *config = load(input, &error);

    check_confinement(input);
    if (!config) {
        CHECK(error.text[0]);
        return;
    }
    check_policy(config->policy);

    struct buf *bundle = &config->bundle;
    AUTO_POLICY struct policy *compiled = compile(buf_slice(bundle));
    uint64_t pick = input.len * UINT64_C(0x9e3779b97f4a7c15) >> 16;

    check_same_rules(config->policy, compiled);
    bundle->data[pick % buf_len(bundle)] ^= (char)(1 << pick % 7);

    AUTO_POLICY struct policy *damaged = compile(buf_slice(bundle));

    if (damaged)
        check_policy(damaged);
}
