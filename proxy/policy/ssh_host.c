#include "policy/ssh_host.h"

#include "base/ascii.h"

bool ssh_name_is_plain(struct slice name)
{
    for (size_t i = 0; i < name.len; i++)
        if (!ascii_is_alnum(name.ptr[i]) &&
            !slice_contains(S("._-+@"), (struct slice){name.ptr + i, 1}))
            return false;
    return name.len && name.ptr[0] != '-';
}

bool ssh_host_parse(struct slice text, struct ssh_host *host, struct error *error)
{
    const char *at = text.len ? memrchr(text.ptr, '@', text.len) : NULL;
    struct slice user = slice_take(&text, at ? (size_t)(at - text.ptr) : 0);

    slice_skip(&text, S("@"));

    AUTO_FREE char *with_port = mem_format("%.*s:%d", SLICE_ARG(text), SSH_PORT);

    host->has_port = endpoint_parse(SCHEME_TCP, text, &host->endpoint);
    if (!ssh_name_is_plain(user) || slice_starts(text, S("-")) ||
        !(host->has_port || endpoint_parse(SCHEME_TCP, slice_of(with_port), &host->endpoint)))
        return error_set(error, "expected USER@HOST or USER@HOST:PORT, with no wildcard or path, "
                                "such as git@forge.example.com");
    host->user = slice_dup(user);
    return true;
}

char *ssh_host_format(struct slice user, const struct endpoint *endpoint)
{
    AUTO_BUF struct buf text = {0};

    buf_add(&text, user);
    buf_format(&text, strchr(endpoint->host.text, ':') ? "@[%s]" : "@%s", endpoint->host.text);
    if (endpoint->port != SSH_PORT)
        buf_format(&text, ":%u", endpoint->port);
    return slice_dup(buf_slice(&text));
}
