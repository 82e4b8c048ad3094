/* What comes before HTTP at a proxy port: a PROXY header, and SOCKS5's three messages. A reader
 * takes nothing until its message is whole, and more bytes never change its verdict. */
#include "http/proxy_protocol.h"
#include "http/socks5.h"
#include "tests/fuzz/fuzz.h"

enum verdict {
    INCOMPLETE,
    WHOLE,
    MALFORMED,
};

typedef enum verdict reader(struct slice *in);

static enum verdict of_socks(enum socks5_reading reading)
{
    return reading == SOCKS5_WHOLE ? WHOLE : reading == SOCKS5_INCOMPLETE ? INCOMPLETE : MALFORMED;
}

static enum verdict read_header(struct slice *in)
{
    const struct address balancer = address_loopback(AF_INET);
    struct address source = balancer, again;
    enum proxy_protocol_reading reading = proxy_protocol_read(in, &source);

    CHECK(reading == PROXY_PROTOCOL_WHOLE || address_equal(&source, &balancer));
    CHECK(address_parse(slice_of(address_format(&source).text), &again));
    return reading == PROXY_PROTOCOL_WHOLE        ? WHOLE
           : reading == PROXY_PROTOCOL_INCOMPLETE ? INCOMPLETE
                                                  : MALFORMED;
}

static enum verdict read_greeting(struct slice *in)
{
    struct slice methods;

    return of_socks(socks5_read_greeting(in, &methods));
}

static enum verdict read_login(struct slice *in)
{
    size_t before = in->len;
    struct slice user, password;
    enum verdict verdict = of_socks(socks5_read_login(in, &user, &password));

    CHECK(verdict != WHOLE || before - in->len == 3 + user.len + password.len);
    return verdict;
}

/* The target is one that CONNECT could have named. */
static enum verdict read_request(struct slice *in)
{
    AUTO_BUF struct buf authority = {0};
    struct endpoint target, again;
    enum socks5_reply refusal;
    enum verdict verdict = of_socks(socks5_read_request(in, &target, &refusal));

    if (verdict == WHOLE) {
        endpoint_add_authority(&authority, &target);
        CHECK(endpoint_parse(SCHEME_TCP, buf_slice(&authority), &again) &&
              endpoint_equal(&target, &again));
    }
    CHECK(verdict != MALFORMED || refusal != SOCKS5_SUCCEEDED);
    return verdict;
}

static void take(reader *read, struct slice *in, size_t longest)
{
    const struct slice all = *in;
    enum verdict verdict = read(in);

    CHECK(verdict == WHOLE ? all.len - in->len <= longest : in->len == all.len);
    CHECK(verdict != INCOMPLETE || all.len < longest);
    for (struct slice rest = all; take_piece(&rest, CUT_UNEVENLY).len;) {
        struct slice start = {all.ptr, all.len - rest.len};
        enum verdict early = read(&start);

        CHECK(early == INCOMPLETE || (early == verdict && start.ptr == in->ptr));
    }
}

FUZZ(input)
{
    const size_t longest_socks = 513;

    take(read_header, &input, PROXY_PROTOCOL_MAX);
    take(read_greeting, &input, longest_socks);
    take(read_login, &input, longest_socks);
    take(read_request, &input, longest_socks);
}
