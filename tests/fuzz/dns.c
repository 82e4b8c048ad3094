/* The workload's DNS queries, a real server's replies, and resolv.conf. A reply echoes its query,
 * and any address in it leads back to the name that c-ares reads there.
 *
 * Seeds: tests/unit/dns/
 * Words: proxy/dns/ */
#include <sys/select.h>

#include <ares.h>
#include <netdb.h>

#include "dns/responder.h"
#include "dns/wire.h"
#include "tests/fuzz/fuzz.h"

enum {
    HEADER_SIZE = 12,
    ANSWER_COUNT_AT = 7,
};

static bool needs_pin(UNUSED const void *context, const struct hostname *name)
{
    return name->text[0] == 'd';
}

static enum dns_listing listing_of(UNUSED const void *context, const struct hostname *name)
{
    return (enum dns_listing)(name->len % 3);
}

static void check_address(const struct dns_responder *responder, const struct dns_reply *reply)
{
    struct address address = {.family = AF_INET};
    struct ares_addrttl record;
    struct hostent *host;
    int count = 1;

    CHECK(ares_parse_a_reply((const uint8_t *)reply->bytes, (int)reply->len, &host, &record,
                             &count) == ARES_SUCCESS);
    memcpy(address.bytes, &record.ipaddr, sizeof(record.ipaddr));

    const struct hostname *holder = dns_responder_name_of(responder, &address);
    struct slice name = slice_of(host->h_name);

    CHECK(holder ? slice_equal_nocase(hostname_slice(holder), name)
                 : address.bytes[0] == 127 &&
                       slice_ends(hostname_slice(&reply->name), S("localhost")));
    ares_free_hostent(host);
}

/* `message` stands for a real server's reply. */
static void relay(const struct dns_query *query, struct slice message)
{
    AUTO_BUF struct buf reply = {0};

    dns_reply_relay(query, message, DNS_REPLY_MAX, &reply);

    struct slice bytes = buf_slice(&reply);

    CHECK(bytes.len >= HEADER_SIZE && bytes.len <= DNS_REPLY_MAX);
    CHECK(!dns_query_parse(bytes, &(struct dns_query){0}));
    slice_take(&bytes, HEADER_SIZE);
    CHECK(slice_starts(bytes, query->question));
}

static void ask(struct dns_responder *responder, struct slice message, struct slice next)
{
    struct dns_query query;
    struct dns_reply reply;

    dns_responder_answer(responder, message, &reply);
    CHECK(dns_query_parse(message, &query) == (reply.len > 0));
    if (!reply.len)
        return;

    struct slice bytes = {reply.bytes, reply.len};

    CHECK(reply.len >= HEADER_SIZE && reply.len <= sizeof(reply.bytes));
    CHECK(memcmp(reply.bytes, message.ptr, 2) == 0);
    CHECK(!dns_query_parse(bytes, &(struct dns_query){0})); /* so two of us cannot loop */
    slice_take(&bytes, HEADER_SIZE);
    CHECK(is_within(query.question, message) && slice_starts(bytes, query.question));
    if (reply.bytes[ANSWER_COUNT_AT] && query.type == DNS_TYPE_A)
        check_address(responder, &reply);
    relay(&query, next);
}

/* The queries are closed by "||". The pool is tiny, so that a few of them exhaust it. */
FUZZ(input)
{
    const struct address_range pool = {{AF_INET, {198, 18}}, 29};
    struct dns_responder *responder = dns_responder_new(&pool, needs_pin, NULL);
    struct search_list search = {0};

    search_list_parse(&search, S("search svc.test test\n"));
    search_list_parse(&search, input);
    if (input.len % 2)
        dns_responder_expect_search(responder, &search, listing_of);
    for (struct slice query; input.len;) {
        take_until(&input, S("||"), &query);
        ask(responder, query, input);
    }
    dns_responder_free(responder);
    free(search.items);
}
