#include "policy/test_request.h"

#include "base/ascii.h"
#include "policy/hosts.h"

/* As a browser would send it: without the fragment, and with spaces encoded. */
static char *make_target(struct slice rest)
{
    AUTO_BUF struct buf target = {0};
    struct slice part;

    rest.len = slice_find(rest, '#');
    if (!slice_starts(rest, S("/")))
        buf_add_byte(&target, '/');
    while (slice_split(&rest, ' ', &part))
        buf_format(&target, "%.*s%%20", SLICE_ARG(part));
    buf_add(&target, part);
    return slice_dup(buf_slice(&target));
}

/* A URL as it was pasted, less `user:password@`, for free(). Clients disagree on where a backslash
 * ends the host, so a URL with one there is left as it is, to be refused. */
static char *without_userinfo(struct slice url)
{
    struct slice rest = url;
    size_t len = 0, userinfo_len = 0;

    slice_take(&rest, slice_find(rest, ':'));
    if (slice_find(url, '/') < url.len - rest.len || !slice_skip(&rest, S("://")))
        rest = url;
    for (; len < rest.len && !strchr("/?#\\", rest.ptr[len]); len++)
        if (rest.ptr[len] == '@')
            userinfo_len = len + 1;
    url.len -= rest.len;
    slice_take(&rest, userinfo_len);
    return mem_format("%.*s%.*s", SLICE_ARG(url), SLICE_ARG(rest));
}

/* RFC 6455 section 3. NULL if `url` is not a WebSocket's; otherwise it is for free(). */
static char *websocket_as_http(struct slice url)
{
    if (!slice_starts_nocase(url, S("ws://")) && !slice_starts_nocase(url, S("wss://")))
        return NULL;
    slice_take(&url, strlen("ws"));
    return mem_format("http%.*s", SLICE_ARG(url));
}

bool test_request_parse(struct slice text, struct test_request *request, struct error *error)
{
    struct method method = {"GET"};
    struct host host;
    size_t first_word = 0;

    text = slice_trim(text);
    while (first_word < text.len && !ascii_is_blank(text.ptr[first_word]))
        first_word++;
    if (first_word < text.len && first_word < slice_find(text, '/')) {
        struct slice word = slice_take(&text, first_word);

        if (!method_parse(word, &method))
            return error_set(error,
                             "'%.*s' is not a method; write the method first, as in "
                             "'GET https://example.com/'",
                             EXCERPT_ARG(word));
        text = slice_trim(text);
    }
    if (slice_starts(text, S("/")))
        return error_set(error, "the URL has no host; write it whole, as in https://example.com/");

    AUTO_FREE char *url = without_userinfo(text), *opening = websocket_as_http(slice_of(url));

    if (opening && strcmp(method.name, "GET") != 0)
        return error_set(error, "a WebSocket is opened by GET; leave the method out");
    text = slice_of(opening ? opening : url);
    if (!host_parse(&text, &host, error))
        return false;
    if (host.is_wildcard)
        return error_set(error, "a request goes to one host, so its URL takes no wildcard");
    *request = (struct test_request){.endpoint = host.endpoint, .is_websocket = opening != NULL};
    if (scheme_is_tunnel(host.endpoint.scheme))
        return text.len == 0 || slice_equal(text, S("/")) ||
               error_set(error, "tls://, tcp:// and postgres:// have no paths");
    request->method = mem_strdup(method.name);
    request->target = make_target(text);
    return true;
}

void test_request_free(struct test_request *request)
{
    free(request->method);
    free(request->target);
    free(request->added_methods);
}

struct http_head test_request_head(const struct test_request *request)
{
    return (struct http_head){.method = slice_of(request->method),
                              .target = slice_of(request->target),
                              .upgrade = request->is_websocket ? S("websocket") : S(""),
                              .form_methods = slice_of(request->added_methods)};
}

void test_request_add_text(struct buf *out, const struct test_request *request)
{
    const char *scheme = scheme_name(request->endpoint.scheme);

    if (request->is_websocket)
        scheme = request->endpoint.scheme == SCHEME_HTTPS ? "wss" : "ws";
    if (request->method)
        buf_format(out, "%s ", request->method);
    buf_format(out, "%s://", scheme);
    endpoint_add_authority(out, &request->endpoint);
    if (request->target)
        buf_add(out, http_target_path(slice_of(request->target)));
}
