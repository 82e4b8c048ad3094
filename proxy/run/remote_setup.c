#include "run/remote_setup.h"

#include "auth/token.h"
#include "base/reason.h"

/* No error quotes the text, which may hold a token after all. */
static bool add_url(struct remote *remote, const char *text, struct error *error)
{
    struct parent_url url;

    if (strchr(text, '@'))
        return error_set(error, "--remote: any user can read a command's arguments, so put the "
                                "token in " TOKEN_VARIABLE " or --token-file, and not in the URL");
    if (!strstr(text, "://") || !parent_url_parse(slice_of(text), &url, error))
        return error_set(error, "--remote takes a URL such as https://gateway.example.com:3128");
    if (url.endpoint.scheme == SCHEME_HTTP && !remote_is_loopback(&url.endpoint.host))
        return error_set(error, "--remote: beyond loopback, a gateway's URL starts with https://");
    VEC_PUSH(remote->urls, url.endpoint);
    return true;
}

bool remote_prepare(struct remote *remote, const struct remote_options *options,
                    struct error *error)
{
    if (options->urls.count == 0)
        return !(options->token_file || options->ca_file) ||
               error_set(error, "--token-file and --remote-ca need --remote");
    FOR_EACH (url, options->urls)
        if (!add_url(remote, *url, error))
            return false;
    return remote_token_read(&remote->token, options->token_file, error);
}

bool remote_permits(const struct remote *remote, const struct policy *policy, struct error *error)
{
    return !remote->urls.count || !policy->services.count ||
           source_location_error(
               policy->services.items[0]->place, error,
               "with --remote, only the gateway's policy allows, denies and holds "
               "secrets; move this there");
}

static bool read_ca_files(struct remote *remote, const char *ca_file, const struct tenant *tenant,
                          struct error *error)
{
    const struct route upstream = {.ca_files = tenant->policy->routes.items[0]->ca_files};
    CLEANUP(route_clear) struct route own = {0};

    if (ca_file)
        strings_add(&own.ca_files, ca_file);
    return route_files_read(&remote->ca_files, &upstream, NULL, error) &&
           route_files_read(&remote->ca_files, &own, NULL, error);
}

struct config_fetch {
    struct remote_call call;
    struct stream *stream;
    unsigned status; /* 0 until the whole page has come */
    unsigned announced_status;
    struct buf page;
    struct error *error;
};

static void on_page(void *owner)
{
    struct config_fetch *config_fetch = owner;
    struct stream *stream = config_fetch->stream;
    struct h1_piece piece;
    enum h1_event event;

    while ((event = h1_read(&config_fetch->call.reader, &stream->in, stream->ended, &piece)) ==
           H1_DATA)
        buf_add(&config_fetch->page, piece.data);
    if (event == H1_MORE && !stream->ended && !stream->timed_out &&
        buf_len(&config_fetch->page) <= POLICY_BYTES_MAX)
        return;
    if (event == H1_END)
        config_fetch->status = config_fetch->announced_status;
    else
        error_set(config_fetch->error, "its answer is not whole");
    stream->loop->stopping = true;
    stream_abort(stream);
}

static void on_answered(struct remote_call *call, struct stream *stream,
                        const struct http_head *head)
{
    struct config_fetch *config_fetch = CONTAINER_OF(call, struct config_fetch, call);

    config_fetch->announced_status = head->status;
    config_fetch->stream = stream;
    stream_adopt(stream, on_page, config_fetch);
    stream_set_deadline(stream, DIAL_MS);
}

static const char *advise_on(const struct failure *last)
{
    if (last->reason != REASON_UPSTREAM_TLS)
        return "";
    return strstr(last->detail, "mismatch")
               ? "; use a name that its certificate has"
               : "; if its certificate is from a private CA, name that with --remote-ca";
}

static void on_failed(struct remote_call *call, const struct failure *last)
{
    error_set(CONTAINER_OF(call, struct config_fetch, call)->error, "%s%s", last->detail,
              advise_on(last));
    call->line->dialer.loop->stopping = true;
}

/* Of the gateway's words, only what follows the reason's general meaning is news. */
static bool refuse_token(const struct remote *remote, struct slice words, struct error *error)
{
    const struct reason_info *info = reason_info(REASON_UNAUTHORIZED);
    AUTO_FREE char *line = slice_dup(words);
    AUTO_FREE char *general = mem_format("%s: ", info->meaning);
    const char *cause = strstr(line, general);
    struct token token = {0};

    if (!buf_len(&remote->token.text.buf))
        return error_set(error, "it wants a token; put one from 'keymoat token' in " TOKEN_VARIABLE
                                ", or name its file with --token-file");
    (void)!token_claims(buf_slice(&remote->token.text.buf), &token);
    return error_set(error, "it refuses this client%s%s (%s): %s",
                     *token.policy ? " of the policy " : "", token.policy, info->name,
                     cause ? cause + strlen(general) : line);
}

static bool accept_page(struct remote *remote, const struct config_fetch *config_fetch,
                        struct error *error)
{
    struct slice page = buf_slice(&config_fetch->page);
    struct slice first_line = {page.ptr, slice_find(page, '\n')};

    if (config_fetch->status == 0)
        return false;
    if (config_fetch->status == reason_info(REASON_UNAUTHORIZED)->status)
        return refuse_token(remote, first_line, error);
    if (config_fetch->status != 200 && slice_starts(page, S("keymoat ")))
        return error_set(error, "%.*s", SLICE_ARG(first_line));
    return (config_fetch->status == 200 && client_config_read(&remote->client_config, page)) ||
           error_set(error, "it does not answer as this version of 'keymoat serve --listen' does");
}

/* Each client starts at an address of its own, which spreads them over the replicas. */
static bool fetch_config(struct remote *remote, struct remote_dialer *line, struct error *error)
{
    unsigned spread = (unsigned)(clock_us() % REMOTE_SPREAD);
    struct loop *loop = line->dialer.loop;
    struct config_fetch config_fetch = {
        .call = {line, .answered = on_answered, .failed = on_failed},
        .error = error,
    };
    AUTO_BUF struct buf url = {0};

    line->turn = spread * (unsigned)remote->urls.count;
    remote_call_start(&config_fetch.call);

    bool is_fetched = (loop_run(loop) || error_errno(error, "the event loop failed")) &&
                      accept_page(remote, &config_fetch, error);

    remote_call_cancel(&config_fetch.call);
    stream_fail_all(loop);
    loop_run_tasks(loop);
    buf_free(&config_fetch.page);
    remote->first_turn = line->turn;
    endpoint_add_authority(&url, remote_call_url(&config_fetch.call));
    return is_fetched ||
           error_set(error, "cannot use the gateway %s: %s", buf_string(&url), error->text);
}

static bool fetch(struct remote *remote, const struct tenant *tenant, struct error *error)
{
    struct loop loop;

    if (!loop_open(&loop, error))
        return false;

    struct remote_dialer line;

    remote_dialer_open(&line, remote, tenant, &loop);

    bool is_fetched = tls_client_add_route(line.dialer.tls, &line.route, error) &&
                      fetch_config(remote, &line, error);

    remote_dialer_close(&line);
    loop_close(&loop);
    return is_fetched;
}

/* What this machine sets outranks what the gateway does. */
static void adopt_client_config(struct sandbox_settings *settings,
                                struct client_config *client_config)
{
    FOR_EACH (variable, client_config->variables)
        if (!variables_find(&settings->variables.set, variable_name(*variable)))
            strings_add(&settings->variables.set, *variable);
    FOR_EACH (name, client_config->superseded)
        strings_add(&settings->superseded, *name);
    FOR_EACH (name, client_config->agents)
        if (!strings_contain(&settings->agents.names, *name))
            strings_add(&settings->agents.names, *name);
    FOR_EACH (home_file, client_config->home_files)
        VEC_PUSH(settings->home_files, *home_file);
    client_config->home_files.count = 0;
}

bool remote_fetch_config(struct remote *remote, const struct remote_options *options,
                         struct tenant *tenant, struct error *error)
{
    if (remote->urls.count == 0)
        return true;
    if (!read_ca_files(remote, options->ca_file, tenant, error) || !fetch(remote, tenant, error))
        return false;
    adopt_client_config(&tenant->config->sandbox, &remote->client_config);

    AUTO_POLICY struct policy *hosts = remote_list_hosts(remote, error);

    return hosts || error_set(error, "the gateway's list of hosts: %s", error->text);
}
