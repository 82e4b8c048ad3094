#include "dns/wire.h"

#include <assert.h>

enum {
    HEADER_SIZE = 12,
    LABEL_MAX = 63,
    WIRE_NAME_MAX = 255,
    CLASS_IN = 1,
    TYPE_OPT = 41,
    NAME_POINTER = 0xc000,
    TTL_SECONDS = 60,
    UDP_PAYLOAD = 1232,
    EDNS_SIZE = 11,

    FLAG_RESPONSE = 0x8000,
    FLAG_OPCODE = 0x7800,
    FLAG_AUTHORITATIVE = 0x0400,
    FLAG_TRUNCATED = 0x0200,
    FLAG_RECURSION_DESIRED = 0x0100,
    FLAG_RECURSION_AVAILABLE = 0x0080,
    FLAG_CODE = 0x000f,
};

/* Reading past the end yields nothing and is remembered, so that one check serves many reads. */
struct reader {
    struct slice rest;
    bool overrun;
};

static struct slice take_bytes(struct reader *reader, size_t count)
{
    reader->overrun |= reader->rest.len < count;
    return slice_take(&reader->rest, count);
}

static uint16_t take_number(struct reader *reader, size_t size)
{
    return (uint16_t)slice_big_endian(take_bytes(reader, size));
}

/* The first name of a message has nothing to point back to, so compression is refused. */
static enum dns_code take_name(struct reader *reader, struct hostname *name)
{
    char text[WIRE_NAME_MAX];
    size_t len = 0;
    bool holds_dot = false; /* such a label would pass for two */
    struct hostname host;

    for (size_t size; (size = take_number(reader, 1)) > 0;) {
        struct slice label = take_bytes(reader, size);

        if (reader->overrun || size > LABEL_MAX || len + size + 1 >= WIRE_NAME_MAX)
            return DNS_FORMERR;
        holds_dot |= slice_find(label, '.') < label.len;
        memcpy(text + len, label.ptr, size);
        len += size;
        text[len++] = '.';
    }
    if (len == 0)
        return DNS_NOERROR; /* the root exists */
    if (holds_dot || !hostname_parse((struct slice){text, len}, &host) || host.is_address)
        return DNS_NXDOMAIN;
    *name = host;
    return DNS_NOERROR;
}

/* Take the OPT record. Its options, such as cookies and padding, may all be ignored. */
static bool take_edns(struct reader *reader, unsigned *version)
{
    if (take_number(reader, 1) != 0 || take_number(reader, 2) != TYPE_OPT)
        return false;
    take_bytes(reader, 3); /* payload size, extended code */
    *version = take_number(reader, 1);
    take_bytes(reader, 2); /* flags */
    take_bytes(reader, take_number(reader, 2));
    return true;
}

static enum dns_code take_sections(struct reader *reader, struct dns_query *query)
{
    unsigned questions = take_number(reader, 2);
    unsigned answers = take_number(reader, 2);
    unsigned authorities = take_number(reader, 2);
    unsigned additions = take_number(reader, 2);
    unsigned edns_version = 0;

    if (query->flags & FLAG_OPCODE)
        return DNS_NOTIMP;
    if (questions != 1 || answers || authorities || additions > 1)
        return DNS_FORMERR;

    struct slice start = reader->rest;
    enum dns_code code = take_name(reader, &query->name);

    query->type = take_number(reader, 2);
    unsigned class = take_number(reader, 2);

    if (code == DNS_FORMERR || reader->overrun)
        return DNS_FORMERR;
    query->question = slice_take(&start, start.len - reader->rest.len);
    if ((additions && !take_edns(reader, &edns_version)) || reader->overrun || reader->rest.len)
        return DNS_FORMERR;
    query->has_edns = additions;
    if (edns_version != 0)
        return DNS_BADVERS;
    return class == CLASS_IN ? code : DNS_NOTIMP;
}

bool dns_query_parse(struct slice message, struct dns_query *query)
{
    struct reader reader = {.rest = message};

    *query = (struct dns_query){0};
    query->id = take_number(&reader, 2);
    query->flags = take_number(&reader, 2);
    if (message.len < HEADER_SIZE || query->flags & FLAG_RESPONSE)
        return false;
    query->code = take_sections(&reader, query);
    if (query->code != DNS_NOERROR)
        query->name = (struct hostname){0};
    return true;
}

/* The longest reply has a header, a question, an IPv6 address and an EDNS record. */
static_assert(HEADER_SIZE + (WIRE_NAME_MAX + 4) + (12 + 16) + EDNS_SIZE <= DNS_REPLY_MAX,
              "a reply fits");

static void put_bytes(char **at, const void *bytes, size_t count)
{
    if (count)
        memcpy(*at, bytes, count);
    *at += count;
}

static void put_16(char **at, unsigned number)
{
    put_bytes(at, (uint8_t[]){(uint8_t)(number >> 8), (uint8_t)number}, 2);
}

static void put_address(char **at, const struct address *address)
{
    unsigned size = address->family == AF_INET ? 4 : 16;

    put_16(at, NAME_POINTER | HEADER_SIZE);
    put_16(at, address->family == AF_INET ? DNS_TYPE_A : DNS_TYPE_AAAA);
    put_16(at, CLASS_IN);
    put_16(at, 0);
    put_16(at, TTL_SECONDS);
    put_16(at, size);
    put_bytes(at, address->bytes, size);
}

static void put_edns(char **at, enum dns_code code)
{
    put_bytes(at, "", 1); /* the root */
    put_16(at, TYPE_OPT);
    put_16(at, UDP_PAYLOAD);
    put_16(at, code >> 4 << 8); /* the code's upper bits, and version 0 */
    put_16(at, 0);              /* no flags */
    put_16(at, 0);              /* no options */
}

/* The header and the question. */
static void put_start(char **at, const struct dns_query *query, unsigned flags, unsigned answers)
{
    /* glibc and Go take an empty answer with neither of these flags for a lame referral. */
    const unsigned ours = FLAG_RESPONSE | FLAG_AUTHORITATIVE | FLAG_RECURSION_AVAILABLE;
    unsigned echoed = query->flags & (FLAG_OPCODE | FLAG_RECURSION_DESIRED);

    put_16(at, query->id);
    put_16(at, ours | echoed | flags);
    put_16(at, query->question.len > 0);
    put_16(at, answers);
    put_16(at, 0);
    put_16(at, query->has_edns);
    put_bytes(at, query->question.ptr, query->question.len);
}

size_t dns_reply_write(const struct dns_query *query, const struct address *address,
                       char out[static DNS_REPLY_MAX])
{
    char *at = out;

    put_start(&at, query, query->code & FLAG_CODE, address != NULL);
    if (address)
        put_address(&at, address);
    if (query->has_edns)
        put_edns(&at, query->code);
    return (size_t)(at - out);
}

static void skip_record(struct reader *reader)
{
    size_t size;

    while ((size = take_number(reader, 1)) > 0 && size <= LABEL_MAX)
        take_bytes(reader, size);
    if (size)
        take_bytes(reader, 1); /* the rest of a pointer */
    take_bytes(reader, 8);     /* type, class and TTL */
    take_bytes(reader, take_number(reader, 2));
}

struct answer_section {
    unsigned flags, count;
    struct slice bytes;
};

/* Compressed names point back into the message. They stay valid in a reply whose question has the
 * same length, so the records are copied as they are. */
static struct answer_section find_answers(struct slice message, struct slice question)
{
    struct reader reader = {.rest = message};

    take_bytes(&reader, 2); /* id */

    unsigned code = take_number(&reader, 2) & FLAG_CODE;
    unsigned questions = take_number(&reader, 2);
    unsigned count = take_number(&reader, 2);

    take_bytes(&reader, 4); /* the other counts */

    bool is_same = slice_equal_nocase(take_bytes(&reader, question.len), question);
    struct slice start = reader.rest;

    for (unsigned i = 0; i < count && !reader.overrun; i++)
        skip_record(&reader);
    if (questions != 1 || !is_same || reader.overrun)
        return (struct answer_section){.flags = DNS_SERVFAIL};
    return (struct answer_section){code, count, slice_take(&start, start.len - reader.rest.len)};
}

void dns_reply_relay(const struct dns_query *query, struct slice message, size_t max,
                     struct buf *out)
{
    struct answer_section answers = find_answers(message, query->question);
    size_t fixed = HEADER_SIZE + query->question.len + (query->has_edns ? EDNS_SIZE : 0);

    if (fixed + answers.bytes.len > max)
        answers = (struct answer_section){.flags = FLAG_TRUNCATED};

    char *at = buf_reserve(out, fixed + answers.bytes.len);

    put_start(&at, query, answers.flags, answers.count);
    put_bytes(&at, answers.bytes.ptr, answers.bytes.len);
    if (query->has_edns)
        put_edns(&at, DNS_NOERROR);
    buf_commit(out, fixed + answers.bytes.len);
}
