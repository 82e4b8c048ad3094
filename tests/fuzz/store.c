/* What a store may answer a gateway that polls it and pays bills. Whatever that is, each bill is
 * answered once, a refusal names one of its debits, and nothing is left behind.
 *
 * The input is replies, with | between them. One that starts with = is sent as a string.
 *
 * Words: proxy/store/bill */
#include <sys/socket.h>
#include <unistd.h>

#include "base/file.h"
#include "base/print.h"
#include "store/bill.h"
#include "tests/fuzz/fuzz.h"
#include "tests/sim/wrap.h"

#define PENDING_MAX 32

static struct store_settings settings;
static struct error error;
static int server = -1;
static size_t pending;

WRAP(int, store_settings_connect, UNUSED const struct store_settings *unused)
{
    int ends[2];

    CHECK(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
    fd_close(&server);
    server = ends[1];
    return ends[0];
}

WRAP(void, print_line, UNUSED enum print_level level, UNUSED const char *format, ...)
{
}

static void on_revoked(UNUSED struct worker_store *store)
{
}

static void on_answered(struct bill *bill)
{
    CHECK(pending-- > 0);
    CHECK(bill->payment.index < bill->debits.count);
    CHECK((bill->payment.outcome == PAYMENT_FAILED) == (bill->payment.problem != NULL));
    bill_free(bill);
}

static void pay(struct worker_store *store)
{
    struct bill *bill = bill_new(store);

    VEC_PUSH(bill->debits, (struct debit){{1, 1}, .amount = 1, .keep_ms = 1, .takes_credit = true});
    bill->answered = on_answered;
    pending++;
    bill_pay(bill);
    if (!bill->is_pending)
        on_answered(bill);
}

static void turn(struct loop *loop)
{
    event_base_loop(loop->events, EVLOOP_NONBLOCK);
    loop_run_tasks(loop);
}

static void send_reply(struct loop *loop, struct slice reply)
{
    AUTO_BUF struct buf framed = {0};

    if (slice_skip(&reply, S("="))) {
        buf_format(&framed, "$%zu\r\n", reply.len);
        buf_add(&framed, reply);
        buf_add(&framed, S("\r\n"));
        reply = buf_slice(&framed);
    }
    send(server, reply.ptr, reply.len, MSG_NOSIGNAL);
    turn(loop);
}

FUZZ_SET_UP()
{
    CHECK(store_url_parse(S("unix:///store"), &settings, &error));
}

FUZZ(input)
{
    struct loop loop;
    struct worker_store store = {
        .loop = &loop, .settings = &settings, .monitor_fd = -1, .revoked = on_revoked};

    CHECK(loop_open(&loop, &error) && budget_table_open(&store.table, NULL, &error) &&
          worker_store_open(&store, &error));
    turn(&loop);
    send_reply(&loop, S("=0123456789012345678901234567890123456789"));
    for (struct slice reply; input.len && pending < PENDING_MAX;) {
        take_until(&input, S("|"), &reply);
        pay(&store);
        send_reply(&loop, reply);
    }
    loop.stopping = true;
    worker_store_close(&store);
    CHECK(pending == 0);
    turn(&loop);
    loop_close(&loop);
    close(store.table.fd);
}
