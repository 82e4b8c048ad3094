#include "net/host_pattern.h"

#include "base/ascii.h"
#include "base/mem.h"

static bool parse_host(struct slice text, struct host_pattern *pattern)
{
    struct endpoint endpoint;

    if (hostname_parse(text, &pattern->host))
        return true;
    if (endpoint_parse(SCHEME_TCP, text, &endpoint))
        pattern->port = endpoint.port;
    else if (!endpoint_parse(SCHEME_HTTP, text, &endpoint)) /* [v6], with no port */
        return false;
    pattern->host = endpoint.host;
    return true;
}

bool host_pattern_parse(struct slice text, struct host_pattern *pattern)
{
    uint64_t port = 0;

    *pattern = (struct host_pattern){.kind = HOST_PATTERN_ANY};
    if (slice_equal(text, S("*")))
        return true;
    if (slice_skip(&text, S("*:"))) {
        if (!slice_to_number(text, UINT16_MAX, &port))
            return false;
        pattern->port = (uint16_t)port;
        return port != 0;
    }
    if (slice_contains(text, S("/"))) {
        pattern->kind = HOST_PATTERN_RANGE;
        return address_range_parse(text, &pattern->range);
    }
    if (slice_skip(&text, S("*.")) || slice_skip(&text, S("."))) {
        pattern->kind = HOST_PATTERN_BELOW;
        return parse_host(text, pattern) && !pattern->host.is_address;
    }
    pattern->kind = HOST_PATTERN_NAME;
    return parse_host(text, pattern);
}

bool host_pattern_matches(const struct host_pattern *pattern, const struct hostname *host,
                          uint16_t port)
{
    struct address address;

    if (pattern->port && pattern->port != port)
        return false;
    switch (pattern->kind) {
    case HOST_PATTERN_NAME:
        return slice_equal(hostname_canonical(&pattern->host), hostname_canonical(host));
    case HOST_PATTERN_BELOW:
        return host->len > pattern->host.len &&
               host->text[host->len - pattern->host.len - 1] == '.' &&
               slice_ends(hostname_slice(host), hostname_slice(&pattern->host));
    case HOST_PATTERN_RANGE:
        return address_parse(hostname_slice(host), &address) &&
               address_in_range(&address, &pattern->range);
    case HOST_PATTERN_ANY:
        break;
    }
    return true;
}

bool host_patterns_add_bypass(struct host_patterns *patterns, struct slice text)
{
    struct host_pattern pattern;

    if (!host_pattern_parse(text, &pattern))
        return false;
    VEC_PUSH(*patterns, pattern);
    if (pattern.host.len && !pattern.host.is_address) {
        pattern.kind = pattern.kind == HOST_PATTERN_NAME ? HOST_PATTERN_BELOW : HOST_PATTERN_NAME;
        VEC_PUSH(*patterns, pattern);
    }
    return true;
}

bool host_patterns_match(const struct host_patterns *patterns, const struct hostname *host,
                         uint16_t port)
{
    FOR_EACH (pattern, *patterns)
        if (host_pattern_matches(pattern, host, port))
            return true;
    return false;
}

static bool is_separator(char c)
{
    return c == ',' || ascii_is_blank(c) || ascii_is_control(c);
}

bool host_pattern_list_next(struct slice *rest, struct slice *entry)
{
    size_t len = 0;

    while (rest->len && is_separator(rest->ptr[0]))
        slice_take(rest, 1);
    while (len < rest->len && !is_separator(rest->ptr[len]))
        len++;
    *entry = slice_take(rest, len);
    return len > 0;
}
