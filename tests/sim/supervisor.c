#include "tests/sim/supervisor.h"

#include <openssl/ssl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <sys/socket.h>

#include "auth/client_auth.h"
#include "auth/token.h"
#include "base/print.h"
#include "ca/authority_pack.h"
#include "ca/leaf_cache.h"
#include "ca/trust.h"
#include "ipc/order.h"
#include "store/worker_store.h"
#include "tenant/tenant.h"
#include "tests/fuzz/rules.h"
#include "tests/sim/log.h"
#include "tests/sim/wrap.h"
#include "worker/setup.h"
#include "worker/worker.h"

#define SECRET_MARK "made-up-Secret-"

const char *const host_names[HOSTS] = {"one.test", "two.test", "plain.test", "tunnel.test"};
enum policy_version versions[TENANTS];

static const char *const tenant_names[TENANTS] = {"a", "b"};

/* `localhost` has two addresses, so that dials race. */
static const char policy_text[] =
    "upstream: {ca_files: ['%s']}\n"
    "services:\n"
    "  one:\n"
    "    {hosts: one.test, allow: all, connect_to: '127.0.0.1:7000',\n"
    "     credential: {env: ONE, placeholder: placeholder-of-one}}\n"
    "  two:\n"
    "    {hosts: two.test, allow: all, connect_to: 'localhost:7001',\n"
    "     credential: {env: TWO, placeholder: placeholder-of-two}}\n"
    "  plain: {hosts: 'http://plain.test', allow: all, connect_to: '127.0.0.1:7002'}\n"
    "  tunnel: {hosts: 'tcp://tunnel.test:80', allow: all, connect_to: '127.0.0.1:7003'}\n"
    "  rules:\n"
    "    hosts: [one.test, two.test, 'http://plain.test']\n"
    "    allow: GET /unused\n"
    "    deny: ['/denied/**'%s]\n"
    "    json: [{request: 'POST,PUT /held/**', field: model, allow: [small]}]\n";

static struct buf packed_tenants[TENANTS][VERSION_DROPPED], packed_tokens;
static struct client_auth auth;
static struct worker_setup setup = WORKER_SETUP_EMPTY;
static SSL_CTX *server_tls[HOSTS];

static int orders = -1;
static unsigned unacknowledged;
static uint64_t generation;
static void (*next_script)(struct loop *loop);
static jmp_buf exited;
static bool is_in_worker;

const char *secret_of(size_t tenant, enum site host)
{
    static const char *const secrets[TENANTS][2] = {
        {SECRET_MARK "0A1-4f9Qz7", SECRET_MARK "0A2-Xk3w8P"},
        {SECRET_MARK "0B1-m5Tc2V", SECRET_MARK "0B2-J6yd1R"},
    };

    return secrets[tenant][host == HOST_TWO];
}

const char *placeholder_of(enum site host)
{
    return host == HOST_ONE ? "placeholder-of-one" : "placeholder-of-two";
}

void require_no_secret(struct slice text, const char *place)
{
    REQUIRE(!slice_contains(text, S(SECRET_MARK)), "a secret reached %s", place);
}

void token_add(struct buf *out, size_t tenant, const char *client)
{
    struct token token = {.id = "0123456789abcdef", .expiry = INT32_MAX};

    snprintf(token.policy, sizeof(token.policy), "%s", tenant_names[tenant]);
    snprintf(token.client, sizeof(token.client), "%s", client);
    token_write(out, &token, auth.keys.items);
}

/* Loading, which is done once for all runs. */

static void load_tenant(size_t index, enum policy_version version, const char *ca_file)
{
    AUTO_FREE char *text =
        mem_format(policy_text, ca_file, version == VERSION_STRICT ? ", '/changing/**'" : "");
    AUTO_BUF struct buf for_minting = {0};

    setenv("ONE", secret_of(index, HOST_ONE), true);
    setenv("TWO", secret_of(index, HOST_TWO), true);

    AUTO_TENANT struct tenant *tenant = tenant_resolve(config_of(text), scratch, NULL, &error);

    MUST(tenant);
    tenant_pack(tenant, &packed_tenants[index][version], &for_minting);
}

static SSL_CTX *new_server_tls(struct leaf_cache *leaves, enum site host)
{
    SSL_CTX *context = mem_must(SSL_CTX_new(TLS_server_method()));
    struct hostname name;

    CHECK(hostname_parse(slice_of(host_names[host]), &name));

    const struct leaf *leaf = leaf_cache_get(leaves, &name, time(NULL));

    CHECK(leaf && SSL_CTX_use_cert_and_key(context, leaf->certificate, leaf->key, NULL, 1));
    SSL_CTX_set_session_id_context(context, (const uint8_t *)name.text, name.len);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    return context;
}

SSL_CTX *supervisor_server_tls(enum site host)
{
    return server_tls[host];
}

/* One CA serves both the worker and the servers. */
void supervisor_set_up(void)
{
    make_scratch();
    log_set_up(scratch);

    AUTO_FREE char *ca_file = mem_format("%s/ca.pem", scratch);
    struct authority *authority = authority_generate(&error);
    struct leaf_cache *leaves = authority ? leaf_cache_new(authority, &error) : NULL;

    MUST(leaves);
    authority_pack(&setup.authority, authority);
    trust_add_pem(&setup.proxy_port.root, authority_certificate(authority));
    MUST(file_replace(ca_file, buf_slice(&setup.proxy_port.root), 0600, &error));
    for (enum site host = 0; host_has_tls(host); host++)
        server_tls[host] = new_server_tls(leaves, host);
    leaf_cache_free(leaves);
    authority_free(authority);

    for (size_t i = 0; i < TENANTS; i++)
        for (enum policy_version version = 0; version < VERSION_DROPPED; version++)
            load_tenant(i, version, ca_file);
    MUST(client_auth_read(scratch, NULL, &packed_tokens, &error));
    CHECK(client_auth_unpack(&auth, buf_slice(&packed_tokens)));
    CHECK(address_range_parse(S("198.18.0.0/15"), &setup.dns_pool));
    setup.proxy_port.diag = -1;
    setup.proxy_port.share_limit = PROXY_PORT_SHARE_MAX; /* the default goes by `ulimit -n` */
    setup.audit_path = log_path();
    setup.audit_is_file = true;
}

/* Orders. */

static void send_order(struct message *order)
{
    CHECK(message_send(orders, order) == MESSAGE_DONE);
    message_clear(order);
    unacknowledged++;
}

static void put(size_t tenant, enum policy_version version, bool is_reload)
{
    struct message order = {.type = version == VERSION_DROPPED ? ORDER_DROP : ORDER_PUT};

    if (order.type == ORDER_PUT)
        pack_number(&order.body, is_reload);
    pack_string(&order.body, tenant_names[tenant]);
    if (order.type == ORDER_PUT) {
        pack_number(&order.body, ++generation);
        buf_add(&order.body, buf_slice(&packed_tenants[tenant][version]));
    }
    versions[tenant] = version;
    send_order(&order);
}

void supervisor_put(size_t tenant, enum policy_version version)
{
    put(tenant, version, true);
}

void supervisor_drain(void)
{
    struct message order = {.type = ORDER_DRAIN};

    pack_number(&order.body, STAGE_CLOSED);
    pack_number(&order.body, 0);
    send_order(&order);
}

bool supervisor_is_acknowledged(void)
{
    for (char type; unacknowledged && read(orders, &type, 1) == 1;)
        unacknowledged--;
    return !unacknowledged;
}

void supervisor_stop(void)
{
    fd_close(&orders);
}

static void send_first_orders(int listener)
{
    struct message tokens = {.type = ORDER_TOKENS}, start = {.type = ORDER_START};

    generation = unacknowledged = 0;
    for (size_t i = 0; i < TENANTS; i++)
        put(i, VERSION_LAX, false);
    pack_number(&tokens.body, false);
    buf_add(&tokens.body, buf_slice(&packed_tokens));
    send_order(&tokens);
    setup.proxy_port.listener = listener;
    worker_setup_pack(&start, &setup);
    send_order(&start);
}

/* The worker, which is neither confined nor allowed to end the process. */

WRAP(bool, lockdown_finish, UNUSED struct error *failure)
{
    return true;
}

/* There is no supervisor to ask for revocations. */
WRAP(bool, worker_store_open, struct worker_store *store, struct error *failure)
{
    store->needs_revocations = false;
    return __real_worker_store_open(store, failure);
}

WRAP(bool, loop_run, struct loop *loop)
{
    STEAL(next_script)(loop);
    return true;
}

WRAP(void, exit, int status)
{
    if (!is_in_worker)
        __real_exit(status);
    REQUIRE(status == EXIT_SUCCESS, "the worker failed");
    is_in_worker = false;
    longjmp(exited, 1);
}

PRINTF(2, 3) void __wrap_print_line(enum print_level level, const char *format, ...);
void __wrap_print_line(UNUSED enum print_level level, const char *format, ...)
{
    char text[4096];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    require_no_secret(slice_of(text), "the terminal");
    if (!strstr(text, scratch))
        trace("keymoat: %s", text);
}

static void run_worker(const struct worker_shared *shared, int socket)
{
    static struct worker_sockets sockets; /* or longjmp() might clobber it */

    sockets = (struct worker_sockets){socket, .monitor = -1};
    is_in_worker = true;
    if (!setjmp(exited))
        worker_main(shared, sockets);
}

void supervisor_run(int listener, void (*script)(struct loop *loop))
{
    const struct worker_shared shared = {.log = log_open(), .counters = counters_new(&error)};
    int ends[2];

    MUST(shared.counters);
    CHECK(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) == 0);
    orders = ends[0];
    send_first_orders(listener);
    next_script = script;
    run_worker(&shared, ends[1]);
    supervisor_stop();
    close(ends[1]);
    counters_free(shared.counters);
}
