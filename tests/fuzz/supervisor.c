/* What passes between a worker and the supervisor: monitor calls, leases, logins, and packed
 * tenants and versions. A monitor call gets no secret but the lease that it names, and leaves no
 * descriptor behind. No token of a login is shown to the workload.
 *
 * Seeds: tests/e2e/test_logins
 * Words: proxy/supervisor/ask_url proxy/creds/login proxy/creds/lease tests/fuzz/supervisor.c */
#include <sys/socket.h>

#include "base/fdpass.h"
#include "creds/binding.h"
#include "creds/login.h"
#include "ipc/monitor_call.h"
#include "supervisor/ask_url.h"
#include "supervisor/state.h"
#include "tests/fuzz/rules.h"

#define TOKEN "Made0up1Token2"

static struct supervisor supervisor;
static int monitor_fd[2];

static bool names_the_lease(struct slice call)
{
    struct slice address, generation;
    uint64_t number;

    slice_split(&call, '\n', &address);
    return slice_skip(&address, S("l")) && slice_split(&address, '/', &generation) &&
           slice_to_number(generation, 1, &number) && number == 1 &&
           slice_to_number(address, 0, &number);
}

FUZZ_SET_UP()
{
    make_scratch();

    AUTO_FREE char *file = mem_format("%s/secret", scratch);
    AUTO_FREE char *text =
        mem_format("services:\n"
                   "  a: {hosts: a.test, allow: all, credential: {env: A, from: {file: '%s'}}}\n"
                   "  b: {hosts: b.test, allow: all, credential: {env: FIXED}}\n"
                   "  c: {hosts: c.test, allow: all,\n"
                   "      credential: {env: C, type: login, token_url: 'https://c.test/token'}}\n",
                   file);

    setenv("FIXED", "fixed-Secret", true);
    MUST(file_replace(file, S("leased-Secret"), 0600, &error));
    MUST(supervisor.tenant = tenant_resolve(config_of(text), scratch, NULL, &error));

    struct unit *unit = units_add(&supervisor.units, UNIT_TENANT, NULL);
    struct version *version = version_new();

    version_set_tenant(version, supervisor.tenant);
    CHECK(units_accept(&supervisor.units, unit, version, false));
    unit->installed = version_hold(version);
    CHECK(names_the_lease(S("l1/0")));

    /* With these full it starts no child and makes no socket, so nothing is run or dialled. */
    supervisor.monitor = (struct monitor){.supervisor = &supervisor, .fetches.count = FETCHES_MAX};
    supervisor.questions.count = QUESTIONS_MAX;
    CHECK(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, monitor_fd) == 0);
}

static void try_monitor_call(struct slice input)
{
    AUTO_BUF struct buf answer = {0};
    int ends[2], enclosed;
    struct slice body = input;
    char kind = (char)(body.len ? slice_take(&body, 1).ptr[0] : 0);

    CHECK(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) == 0);
    CHECK(fdpass_send(monitor_fd[0], kind, body, ends[1]));
    close(ends[1]);
    monitor_receive(&supervisor.monitor, &(struct watcher){.fd = monitor_fd[1]});

    bool is_granted = fdpass_receive(ends[0], 0, MONITOR_CALL_MAX, &answer, &enclosed) &&
                      slice_starts(buf_slice(&answer), S("+"));

    CHECK(is_granted == names_the_lease(input) && enclosed < 0);
    CHECK(slice_contains(buf_slice(&answer), S("leased-Secret")) == is_granted);
    CHECK(!slice_contains(buf_slice(&answer), S("fixed-Secret")));
    CHECK(recv(ends[0], &kind, 1, MSG_DONTWAIT) == 0); /* one answer, and its copy is closed */
    close(ends[0]);
}

static void check_packing(const struct lease *lease)
{
    CLEANUP(secret_text_wipe) struct secret_text packed = {0};
    AUTO_LEASE struct lease again = {0};

    lease_pack(lease, &packed);
    CHECK(lease_unpack(&again, buf_slice(&packed.buf)) && lease_has_same_secret(lease, &again));
    CHECK(again.lifetime_ms == lease->lifetime_ms && !again.key_id == !lease->key_id);
}

static void try_lease(struct slice input)
{
    AUTO_LEASE struct lease sent = {0}, printed = {0};
    AUTO_READING struct source_reading output = {.origin = mem_strdup("a helper")};

    if (lease_unpack(&sent, input))
        check_packing(&sent);
    secret_text_add(&output.text, input);
    if (lease_read_output(&printed, &output, &error))
        check_packing(&printed);
    else
        CHECK(!strstr(error.text, TOKEN));
}

static void try_login_request(struct slice body, struct slice type)
{
    const struct http_head head = {.fields = {&(struct http_field){S("Content-Type"), type, 0}, 1}};
    AUTO_SECRET_JSON cJSON *fields = login_parse(&head, body);

    /* cJSON_GetObjectItem() ignores letter case, as a server may. */
    if (login_classify(fields, "PH") == LOGIN_BEGIN && cJSON_GetObjectItem(fields, "refresh_token"))
        CHECK(strstr(cJSON_GetObjectItem(fields, "refresh_token")->valuestring, "PH-refresh"));
}

static void try_login_answer(struct slice body)
{
    AUTO_SECRET_JSON cJSON *answer = cJSON_ParseWithLength(body.ptr, body.len);

    if (!cJSON_IsObject(answer))
        return;

    bool has_token = slice_equal(slice_of(json_text(answer, "access_token")), S(TOKEN)) ||
                     slice_equal(slice_of(json_text(answer, "refresh_token")), S(TOKEN));

    login_strip(answer);
    login_mask(answer, "PH");

    AUTO_FREE char *shown = mem_must(cJSON_PrintUnformatted(answer));

    CHECK(!has_token || !strstr(shown, TOKEN));
}

static void try_receivers_answer(struct slice reply)
{
    AUTO_BUF struct buf answer = {0};

    if (ask_url_read_answer(reply, &answer))
        CHECK(slice_starts(buf_slice(&answer), S("once\n")) ||
              slice_starts(buf_slice(&answer), S("run\n")) ||
              slice_starts(buf_slice(&answer), S("no\n")));
}

/* The input takes the place of the end of each, so that what comes before it is sound. */
static void try_unpacking(struct slice input)
{
    const struct version *sound = supervisor.units.items[0].good;
    AUTO_BUF struct buf for_worker = {0}, for_minting = {0};
    struct slice start = buf_slice(&sound->for_worker);
    struct version *version = version_unpack(input);

    version_release(&version);
    start.len -= input.len < start.len ? input.len : start.len;
    buf_add(&for_worker, start);
    buf_add(&for_worker, input);
    buf_add(&for_minting, input);
    tenant_free(tenant_unpack(buf_slice(&for_worker), NULL, &error));
    tenant_free(tenant_unpack(buf_slice(&sound->for_worker), &for_minting, &error));
}

FUZZ(input)
{
    try_monitor_call(input);
    try_lease(input);
    try_login_request(input, S("application/json"));
    try_login_request(input, S("application/x-www-form-urlencoded"));
    try_receivers_answer(input);
    try_login_answer(input);
    try_unpacking(input);
}
