#include "cli/listen_options.h"

#include "base/file.h"
#include "base/print.h"
#include "ca/trust.h"
#include "net/peer_user.h"

const struct option_spec listening_option_specs[] = {
    {"listen", 0, OPTION_VALUE, ARGUMENT(listen), "ADDR",
     "be an HTTP and SOCKS5 proxy here; beyond loopback, with TLS and tokens"},
    {"tls-cert", 0, OPTION_VALUE, ARGUMENT(tls_cert), "FILE",
     "speak TLS there, with this certificate and its chain"},
    {"tls-key", 0, OPTION_VALUE, ARGUMENT(tls_key), "FILE",
     "the certificate's key, if it has a file of its own"},
    {"behind-tls", 0, OPTION_FLAG, ARGUMENT(behind_tls), NULL,
     "speak no TLS there, since a balancer in front ends it"},
    {"proxy-protocol", 0, OPTION_REPEATED, ARGUMENT(balancers), "RANGE",
     "believe the PROXY header that balancers at these addresses send"},
    {"plain-socks", 0, OPTION_FLAG, ARGUMENT(plain_socks), NULL,
     "take SOCKS5 outside the TLS too, so that its tokens cross in the clear"},
    {"tokens", 0, OPTION_FLAG, ARGUMENT(tokens), NULL,
     "admit only clients that have a token from 'keymoat token'"},
    {"client-limit", 0, OPTION_VALUE, ARGUMENT(client_limit), "N",
     "connections, and requests, that one client may have open (default: 1024)"},
    {0},
};

static bool check_exposure(const struct listen_options *listening,
                           const struct arguments *arguments, struct error *error)
{
    bool has_tls = arguments->tls_cert || arguments->behind_tls;

    if (listen_address_is_local(&listening->address) || (has_tls && arguments->tokens))
        return true;
    return error_set(error,
                     "other machines can reach %s and spend its secrets, so it needs TLS and "
                     "client tokens: add %s%s%s, or listen on 127.0.0.1%s",
                     arguments->listen, has_tls ? "" : "--tls-cert FILE --tls-key FILE",
                     has_tls || arguments->tokens ? "" : " ", arguments->tokens ? "" : "--tokens",
                     has_tls ? "" : ". If a balancer in front ends TLS, --behind-tls says so");
}

/* On loopback too a balancer needs tokens, or all its clients would count as its own user. */
static bool read_front(struct listen_options *listening, const struct arguments *arguments,
                       struct error *error)
{
    struct address_range range;

    if (arguments->behind_tls && arguments->tls_cert)
        return error_set(error, "give --behind-tls or --tls-cert, not both");
    if ((arguments->behind_tls || arguments->balancers.count) && !arguments->tokens)
        return error_set(error, "--behind-tls and --proxy-protocol need --tokens, as a balancer "
                                "lets anyone through");
    FOR_EACH (text, arguments->balancers) {
        if (!address_range_parse(slice_of(*text), &range))
            return error_set(error, "--proxy-protocol takes a balancer's address, or a range such "
                                    "as 10.0.0.0/8");
        VEC_PUSH(listening->balancers, range);
    }
    listening->takes_plain_socks = arguments->plain_socks;
    return true;
}

static bool read_limit(const struct arguments *arguments, size_t *limit, struct error *error)
{
    uint64_t number;

    if (!arguments->client_limit)
        return true;
    if (!arguments->tokens)
        return error_set(error, "--client-limit needs --tokens, by which clients are told apart");
    if (!slice_to_number(slice_of(arguments->client_limit), CLIENTS_MAX, &number) || number == 0)
        return error_set(error, "--client-limit takes a number from 1 to %d", CLIENTS_MAX);
    *limit = (size_t)number;
    return true;
}

bool listen_options_check(struct listen_options *listening, const struct arguments *arguments,
                          struct unit_source *source, struct error *error)
{
    const struct strings *tenants = &listening->policies.files;

    if (arguments->policy_dir && !arguments->tokens)
        return error_set(
            error, "--policy-dir needs --listen and --tokens, since a token names its tenant");
    if (!named_policies_list(&listening->policies, arguments->policy_dir, arguments->secrets_dir,
                             error))
        return false;
    if (!arguments->listen &&
        (arguments->behind_tls || arguments->balancers.count || arguments->plain_socks))
        return error_set(error, "--behind-tls, --proxy-protocol and --plain-socks need --listen");
    if (!arguments->listen)
        return !(arguments->tls_cert || arguments->tls_key || arguments->tokens ||
                 arguments->client_limit) ||
               error_set(error, "--tls-cert, --tls-key, --tokens and --client-limit need --listen");
    if (arguments->tls_key && !arguments->tls_cert)
        return error_set(error, "--tls-key needs --tls-cert");
    source->named = &listening->policies;
    source->demands_tokens = arguments->tokens;
    source->certificate = arguments->tls_cert;
    source->key = arguments->tls_key;
    if (!listen_address_parse(arguments->listen, &listening->address, error) ||
        !read_front(listening, arguments, error) || !check_exposure(listening, arguments, error) ||
        !read_limit(arguments, &listening->share_limit, error) ||
        !named_policies_find(&arguments->policy, &listening->policies, error))
        return false;

    /* A Unix socket's mode does the same. */
    listening->admits_by_user =
        !arguments->tokens && listening->address.ip.any.sa_family != AF_UNIX;
    return tenants->count < 2 || arguments->tokens ||
           error_set(error,
                     "%s and %s each state a 'name', and so are policies of their own: add "
                     "--tokens, so that each client names one, or have one include the other",
                     tenants->items[0], tenants->items[1]);
}

static void announce(const struct listen_options *listening, const struct units *units)
{
    AUTO_BUF struct buf names = {0};
    size_t count = 0;

    FOR_EACH (unit, *units)
        if (unit->kind == UNIT_TENANT && unit->good && count++ < REPORT_LINES_MAX)
            buf_format(&names, "%s%s", buf_len(&names) ? ", " : "", unit->good->name);
    if (count > REPORT_LINES_MAX)
        buf_format(&names, " and %zu more", count - REPORT_LINES_MAX);
    if (count == 0 && listening->policies.folder)
        print_line(PRINT_NOTICE, "listening on %s, with no policy yet; each is a file %s/NAME.yaml",
                   listening->address.text, listening->policies.folder);
    else if (count == 0)
        print_line(PRINT_NOTICE, "listening on %s, with no policy yet", listening->address.text);
    else
        print_line(PRINT_NOTICE, "listening on %s, with the %s %s", listening->address.text,
                   count == 1 ? "policy" : "policies", buf_string(&names));
}

bool listen_options_open(struct listen_options *listening, struct takeover *takeover,
                         struct error *error)
{
    struct supervisor *supervisor = takeover->supervisor;
    struct proxy_port_options *proxy_port = &supervisor->setup.proxy_port;

    if (!listening->address.text)
        return true;
    proxy_port->listener = takeover_listen(takeover, ROLE_PROXY, &listening->address, error);
    listening->is_open = proxy_port->listener >= 0;
    if (!listening->is_open)
        return false;
    listening->diag = listening->admits_by_user ? peer_user_open(proxy_port->listener, error) : -1;
    if (listening->admits_by_user && listening->diag < 0)
        return error_set(error,
                         "cannot keep other users from %s: %s; add --tokens, or listen on a Unix "
                         "socket",
                         listening->address.text, error->text);
    proxy_port->diag = listening->diag;
    proxy_port->share_limit = listening->share_limit;
    proxy_port->takes_plain_socks = listening->takes_plain_socks;
    proxy_port->balancers = listening->balancers;
    trust_add_roots(&proxy_port->root, supervisor->authority);
    announce(listening, &supervisor->units);
    return true;
}

void listen_options_free(struct listen_options *listening)
{
    named_policies_free(&listening->policies);
    free(listening->balancers.items);
    if (listening->is_open)
        fd_close(&listening->diag);
}
