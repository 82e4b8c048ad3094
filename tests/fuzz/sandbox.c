/* What a sandbox is made from: a gateway's client config, in which # stands for a root; the plan
 * that init reads, and its channel; and Java's trust store. No file of a client config leaves the
 * home, a plan and a message read back the same, and a store keeps what it had.
 *
 * Seeds: tests/unit/sandbox/test_plan
 * Words: proxy/frontend/client_config ca/java_keystore */
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/file.h"
#include "ca/java_keystore.h"
#include "ca/trust.h"
#include "frontend/client_config.h"
#include "sandbox/init_protocol.h"
#include "sandbox/plan.h"
#include "tests/fuzz/fuzz.h"

static struct buf root;

FUZZ_SET_UP()
{
    AUTO_BUF struct buf pem = {0};
    struct error error;
    struct authority *authority = authority_generate(&error);

    CHECK(authority);
    trust_add_pem(&pem, authority_certificate(authority));
    escape_json(&root, buf_slice(&pem));
    authority_free(authority);
}

static void try_client_config(struct slice input)
{
    CLEANUP(client_config_free) struct client_config client_config = {0};
    AUTO_BUF struct buf page = {0};

    add_replacing(&page, input, S("#"), buf_string(&root));
    if (!client_config_read(&client_config, buf_slice(&page)))
        return;
    FOR_EACH (home_file, client_config.home_files) {
        AUTO_FREE char *path = mem_format("/%s/", home_file->path);

        CHECK(!strstr(path, "/../") && !strstr(path, "//"));
    }
    FOR_EACH (variable, client_config.variables)
        CHECK(strchr(*variable, '=') && **variable != '=');
}

static bool decode(struct slice frame, struct slice rest, struct plan *plan)
{
    return plan_decode_frame(frame, plan) && plan_decode(rest, plan);
}

static void encode_plan(struct buf *out, const struct sandbox_plan *plan)
{
    AUTO_CLOSE int file = memfd_create("plan", MFD_CLOEXEC);

    CHECK(plan_write(file, plan) && lseek(file, 0, SEEK_SET) == 0 &&
          fd_read_all(file, SANDBOX_MESSAGE_MAX, out));
}

static void encode(const struct plan *plan, struct buf *frame, struct buf *rest)
{
    plan_encode_frame(frame, &(struct sandbox_frame){plan->view, plan->limits, plan->best_effort});
    encode_plan(rest,
                &(struct sandbox_plan){
                    .command = plan->command.items,
                    .variables = {plan->variables.items, plan->variables.count},
                    .files = {plan->files.items, plan->files.count},
                    .reported_names = {plan->reported_names.items, plan->reported_names.count},
                    .folder = plan->folder,
                    .nested = plan->nested,
                    .lists_machine = plan->lists_machine,
                    .forwards_ports = plan->forwards_ports,
                });
}

static void try_plan(struct slice input)
{
    CLEANUP(plan_free) struct plan plan = {0}, again = {0};
    AUTO_BUF struct buf frame = {0}, rest = {0};

    if (!decode(S(""), input, &plan))
        return;
    encode(&plan, &frame, &rest);
    CHECK(decode(buf_slice(&frame), buf_slice(&rest), &again));
    CHECK(again.command.count == plan.command.count && again.files.count == plan.files.count);
    CHECK(again.view.count == plan.view.count && again.nested == plan.nested);
    for (size_t i = 0; i < plan.view.count; i++)
        CHECK(again.view.items[i].kind == plan.view.items[i].kind &&
              strcmp(again.view.items[i].path, plan.view.items[i].path) == 0);
    for (size_t i = 0; i < plan.files.count; i++)
        CHECK(*again.files.items[i].path == '/' &&
              slice_equal(again.files.items[i].content, plan.files.items[i].content));
}

/* A message of ours, and then `input` as the rest of the stream. */
static void try_channel(struct slice input)
{
    AUTO_BUF struct buf body = {0};
    struct listeners listeners;
    int ends[2];

    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    CHECK(init_protocol_send(ends[0], INIT_FRAME, input, NULL) && fd_write_all(ends[0], input));
    fd_close(&ends[0]);
    CHECK(init_protocol_receive(ends[1], &body, NULL) == INIT_FRAME &&
          slice_equal(buf_slice(&body), input));
    buf_clear(&body);
    while (init_protocol_receive(ends[1], &body, &listeners) != INIT_CLOSED)
        for (unsigned i = 0; i < LISTENER_COUNT; i++)
            CHECK(listeners.fds[i] < 0); /* none was sent, whatever the header says */
    CHECK(buf_len(&body) <= input.len);
    fd_close(&ends[1]);
}

static void try_keystore(struct slice input)
{
    const size_t head = 12, digest = 20;
    AUTO_BUF struct buf store = {0};
    struct slice old;

    take_until(&input, S("||"), &old);
    if (java_keystore_is_jks(old))
        buf_add(&store, old);
    CHECK(java_keystore_extend(&store, input) && java_keystore_is_jks(buf_slice(&store)));
    CHECK(!java_keystore_is_jks(old) ||
          memcmp(buf_slice(&store).ptr + head, old.ptr + head, old.len - head - digest) == 0);
}

FUZZ(input)
{
    try_client_config(input);
    try_plan(input);
    try_channel(input);
    try_keystore(input);
}
