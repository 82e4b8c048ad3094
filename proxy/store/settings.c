#include "store/settings.h"

#include "base/encode.h"
#include "base/file.h"
#include "ca/trust.h"
#include "net/tls_client.h"

enum {
    REDIS_PORT = 6379,
};

static bool parse_user(struct slice *rest, struct store_settings *settings, bool is_path)
{
    const char *at = rest->len ? memrchr(rest->ptr, '@', rest->len) : NULL;
    struct slice user;

    if (!at || (is_path && slice_starts(*rest, S("/"))))
        return true;

    struct slice password = slice_take(rest, (size_t)(at - rest->ptr));

    slice_take(rest, 1);
    slice_split(&password, ':', &user);
    return decode_percent(&settings->user, user) && decode_percent(&settings->password, password);
}

static bool parse_database(struct slice digits, struct store_settings *settings)
{
    uint64_t number = 0;

    if (digits.len && !slice_to_number(digits, INT32_MAX, &number))
        return false;
    settings->database = (unsigned)number;
    return true;
}

static bool parse_path(struct slice rest, struct store_settings *settings)
{
    struct sockaddr_un *address = &settings->socket.local;
    struct slice path;

    if ((slice_split(&rest, '?', &path) && !slice_skip(&rest, S("db="))) ||
        !slice_starts(path, S("/")) || path.len >= sizeof(address->sun_path))
        return false;
    address->sun_family = AF_UNIX;
    memcpy(address->sun_path, path.ptr, path.len);
    settings->socket.size = sizeof(*address);
    return parse_database(rest, settings);
}

static bool parse_host(struct slice rest, bool has_tls, struct store_settings *settings)
{
    struct slice authority;

    slice_split(&rest, '/', &authority);

    bool has_port = slice_contains(authority, S(":")) && !slice_ends(authority, S("]"));

    if (!endpoint_parse(SCHEME_HTTPS, authority, &settings->endpoint))
        return false;
    settings->endpoint.scheme = has_tls ? SCHEME_HTTPS : SCHEME_TCP;
    if (!has_port)
        settings->endpoint.port = REDIS_PORT;
    return parse_database(rest, settings);
}

bool store_url_parse(struct slice text, struct store_settings *settings, struct error *error)
{
    struct slice scheme;

    slice_split(&text, ':', &scheme);

    bool is_path = slice_equal_nocase(scheme, S("unix"));
    bool has_tls = slice_equal_nocase(scheme, S("rediss"));

    if (!(is_path || has_tls || slice_equal_nocase(scheme, S("redis"))) ||
        !slice_skip(&text, S("//")))
        return error_set(error, "the store's URL starts with redis://, rediss:// or unix://");
    if (!parse_user(&text, settings, is_path))
        return error_set(error, "in the store's user and password, write '%%' as %%25");
    if (is_path && !parse_path(text, settings))
        return error_set(error, "expected the store's socket as unix:///PATH[?db=NUMBER], with a "
                                "path of about 100 bytes at most");
    if (!is_path && !parse_host(text, has_tls, settings))
        return error_set(error, "expected the store's URL as "
                                "redis[s]://[USER:PASSWORD@]HOST[:PORT][/NUMBER]");
    settings->name = mem_format("%.*s://%.*s", SLICE_ARG(scheme), SLICE_ARG(text));
    return true;
}

static bool read_password(struct store_settings *settings, const char *path, struct error *error)
{
    CLEANUP(buf_wipe) struct buf file = {0};

    if (buf_len(&settings->password))
        return error_set(error, "give the store's password in its URL or in a file, not in both");
    if (!file_read(path, SOURCE_MAX, &file, error))
        return false;

    struct slice password = buf_slice(&file);

    slice_skip(&password, S("\xef\xbb\xbf"));
    while (slice_ends(password, S("\n")) || slice_ends(password, S("\r")))
        password.len--;
    if (!password.len || slice_find(password, '\n') < password.len ||
        slice_find(password, '\0') < password.len)
        return error_set(error, "%s must hold the store's password, as one line of UTF-8", path);
    buf_add(&settings->password, password);
    return true;
}

static bool read_ca(struct store_settings *settings, const char *path, struct error *error)
{
    if (settings->socket.size || settings->endpoint.scheme != SCHEME_HTTPS)
        return error_set(error, "--store-ca needs a store that speaks TLS: write rediss://");
    strings_add(&settings->route.ca_files, path);
    if (!route_files_read(&settings->ca_files, &settings->route, NULL, error))
        return false;

    struct tls_client *trial = tls_client_new(trust_bundle_paths, &settings->ca_files);
    bool is_usable = tls_client_add_route(trial, &settings->route, error);

    tls_client_free(trial);
    return is_usable;
}

static void read_search_list(struct store_settings *settings)
{
    AUTO_BUF struct buf resolv_conf = {0};
    struct error unread;

    if (!settings->socket.size && !settings->endpoint.host.is_address &&
        file_read("/etc/resolv.conf", GATE_RESOLV_CONF_MAX, &resolv_conf, &unread))
        search_list_parse(&settings->search, buf_slice(&resolv_conf));
}

bool store_settings_read(struct store_settings *settings, const struct store_options *options,
                         struct error *error)
{
    struct slice url = slice_of(options->url ? options->url : getenv(STORE_VARIABLE));

    if (!options->url && !url.len)
        return !(options->password_file || options->ca_file) ||
               error_set(error, "--store-password-file and --store-ca need --store");
    while (slice_ends(url, S("\n")) || slice_ends(url, S("\r")))
        url.len--; /* a Kubernetes secret that was made from a file */
    if (!store_url_parse(url, settings, error) ||
        (options->password_file && !read_password(settings, options->password_file, error)) ||
        (options->ca_file && !read_ca(settings, options->ca_file, error)))
        return false;
    read_search_list(settings);
    return !buf_len(&settings->user) || buf_len(&settings->password) ||
           error_set(error, "the store's URL has a user and no password: add "
                            "--store-password-file, or for a password alone write :PASSWORD@");
}

int store_settings_connect(const struct store_settings *settings)
{
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    if (fd >= 0 && connect(fd, &settings->socket.ip.any, settings->socket.size) != 0)
        fd_close(&fd);
    return fd;
}

void store_settings_pack(struct buf *out, const struct store_settings *settings)
{
    pack_string(out, settings->name);
    if (!settings->name)
        return;
    PACK_VALUE(out, settings->endpoint);
    pack_number(out, settings->socket.size);
    PACK_VALUES(out, settings->search);
    pack_bytes(out, buf_slice(&settings->user));
    pack_bytes(out, buf_slice(&settings->password));
    pack_number(out, settings->database);
    pack_strings(out, &settings->route.ca_files);
    route_files_pack(out, &settings->ca_files);
}

void store_settings_unpack(struct unpacker *in, struct store_settings *settings)
{
    settings->name = unpack_string(in, true);
    if (!settings->name)
        return;
    UNPACK_VALUE(in, settings->endpoint);
    settings->socket.size = (socklen_t)unpack_number(in);
    UNPACK_VALUES(in, settings->search);
    buf_add(&settings->user, unpack_bytes(in));
    buf_add(&settings->password, unpack_bytes(in));
    settings->database = (unsigned)unpack_number(in);
    unpack_strings(in, &settings->route.ca_files);
    route_files_unpack(in, &settings->ca_files);
}

void store_settings_free(struct store_settings *settings)
{
    free(settings->name);
    free(settings->search.items);
    buf_free(&settings->user);
    buf_wipe(&settings->password);
    route_clear(&settings->route);
    route_files_free(&settings->ca_files);
}
