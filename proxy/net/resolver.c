#include "net/resolver.h"

#include <ares.h>
#include <arpa/nameser.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/hash_table.h"
#include "net/socket_mark.h"

struct resolver_entry {
    struct hash_table_entry in_cache;
    struct resolver *resolver;
    struct hostname host;
    struct answer answer;
    uint64_t expires_us;
    bool asking, delivering;
    bool is_with_host; /* it is the host's resolver that is being asked */
    TAILQ_HEAD(, lookup) waiting;
    struct task delivery;
};

struct socket_watch {
    struct event event;
    LIST_ENTRY(socket_watch) link;
};

struct resolver {
    struct loop *loop;
    const struct name_servers *servers;
    struct host_resolver *host_resolver; /* or NULL */
    ares_channel channel;                /* opened on first use */
    struct stat settings;                /* resolv.conf, as it was when the channel was opened */
    bool uses_search_list;
    struct event timer;
    LIST_HEAD(, socket_watch) watches;
    struct hash_table cache;
};

static char resolv_conf_path[sizeof("/proc/self/fd/2147483647")]; /* empty for the usual one */

void resolver_use_files(int hosts, int resolv_conf)
{
    AUTO_FREE char *hosts_path = mem_format("/proc/self/fd/%d", hosts);

    setenv("CARES_HOSTS", hosts_path, true); /* c-ares has an option for this only since 1.19 */
    snprintf(resolv_conf_path, sizeof(resolv_conf_path), "/proc/self/fd/%d", resolv_conf);
}

static void set_timer(struct resolver *resolver)
{
    struct timeval wait;

    if (ares_timeout(resolver->channel, NULL, &wait))
        event_add(&resolver->timer, &wait);
}

static void on_event(evutil_socket_t fd, short what, void *argument)
{
    struct resolver *resolver = argument;

    ares_process_fd(resolver->channel, what & EV_READ ? fd : ARES_SOCKET_BAD,
                    what & EV_WRITE ? fd : ARES_SOCKET_BAD);
    set_timer(resolver);
}

static void on_socket_state(void *argument, ares_socket_t fd, int readable, int writable)
{
    struct resolver *resolver = argument;
    struct socket_watch *socket_watch;

    LIST_FOREACH (socket_watch, &resolver->watches, link)
        if (event_get_fd(&socket_watch->event) == fd)
            break;
    if (socket_watch) {
        event_del(&socket_watch->event);
        LIST_REMOVE(socket_watch, link);
        free(socket_watch);
    }
    if (readable || writable) {
        short what = (short)(EV_PERSIST | (readable ? EV_READ : 0) | (writable ? EV_WRITE : 0));

        socket_watch = NEW(struct socket_watch);
        event_assign(&socket_watch->event, resolver->loop->events, fd, what, on_event, resolver);
        event_add(&socket_watch->event, NULL);
        LIST_INSERT_HEAD(&resolver->watches, socket_watch, link);
    }
}

static int on_new_socket(ares_socket_t fd, int type, UNUSED void *argument)
{
    if (type == SOCK_DGRAM)
        socket_mark_avoid_workloads_ports(fd);
    return socket_mark_outgoing(fd) ? ARES_SUCCESS : -1;
}

static int use_servers(ares_channel channel, const struct name_servers *servers)
{
    AUTO_FREE struct ares_addr_port_node *nodes = mem_alloc(servers->count * sizeof(*nodes));

    for (size_t i = 0; i < servers->count; i++) {
        const struct name_server *server = &servers->items[i];

        nodes[i].next = i + 1 < servers->count ? &nodes[i + 1] : NULL;
        nodes[i].family = server->address.family;
        memcpy(&nodes[i].addr, server->address.bytes, sizeof(server->address.bytes));
        nodes[i].udp_port = nodes[i].tcp_port = server->port;
    }
    return ares_set_servers_ports(channel, nodes);
}

static int open_channel(struct resolver *resolver)
{
    struct ares_options options = {
        .flags = (resolver->uses_search_list ? 0 : ARES_FLAG_NOSEARCH) | ARES_FLAG_NOALIASES,
        .timeout = RESOLVER_TRY_MS,
        .tries = RESOLVER_TRIES,
        .sock_state_cb = on_socket_state,
        .sock_state_cb_data = resolver,
        .resolvconf_path = resolv_conf_path,
    };
    ares_channel channel;
    int status = ares_init_options(&channel, &options,
                                   ARES_OPT_FLAGS | ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES |
                                       ARES_OPT_SOCK_STATE_CB |
                                       (resolver->uses_search_list ? 0 : ARES_OPT_DOMAINS) |
                                       (*resolv_conf_path ? ARES_OPT_RESOLVCONF : 0));

    if (status != ARES_SUCCESS)
        return status;
    ares_set_socket_configure_callback(channel, on_new_socket, NULL);
    if (resolver->servers->count)
        status = use_servers(channel, resolver->servers);
    if (status == ARES_SUCCESS)
        resolver->channel = channel;
    else
        ares_destroy(channel);
    return status;
}

/* Add the next address of `family`, and return where to go on from. */
static const struct ares_addrinfo_node *add_next(struct answer *answer,
                                                 const struct ares_addrinfo_node *node, int family)
{
    while (node && node->ai_family != family)
        node = node->ai_next;
    if (node && answer->count < COUNT_OF(answer->addresses) &&
        address_from_socket(node->ai_addr, &answer->addresses[answer->count], NULL))
        answer->count++;
    return node ? node->ai_next : NULL;
}

static int shortest_ttl(const struct ares_addrinfo *info)
{
    int ttl = RESOLVER_TTL_MAX_S;

    for (const struct ares_addrinfo_node *node = info->nodes; node; node = node->ai_next)
        ttl = node->ai_ttl < ttl ? node->ai_ttl : ttl;
    for (const struct ares_addrinfo_cname *alias = info->cnames; alias; alias = alias->next)
        ttl = alias->ttl < ttl ? alias->ttl : ttl;
    return ttl < 0 ? 0 : ttl;
}

static bool ask_host(struct resolver_entry *entry)
{
    struct host_resolver *host_resolver = entry->resolver->host_resolver;

    entry->is_with_host = host_resolver && host_resolver->ask(host_resolver, &entry->host);
    entry->asking |= entry->is_with_host;
    return entry->is_with_host;
}

static bool means_no_such_name(int status)
{
    return status == ARES_ENOTFOUND || status == ARES_ENODATA;
}

/* A host may have no DNS server at all, and still know the name. */
static bool turn_to_host(struct resolver_entry *entry, int status)
{
    if (!means_no_such_name(status) && status != ARES_ECONNREFUSED && status != ARES_ESERVFAIL)
        return false;
    if (entry->resolver->host_resolver && means_no_such_name(status))
        entry->answer.problem = "Domain name not found; search domains and NSS modules are tried "
                                "only for a name that the policy spells out, with no wildcard";
    return ask_host(entry);
}

static void on_answer(void *argument, int status, UNUSED int timeouts, struct ares_addrinfo *info)
{
    struct resolver_entry *entry = argument;
    struct answer *answer = &entry->answer;

    if (status == ARES_EDESTRUCTION) /* it is asked again, unless the resolver is going too */
        return;
    *answer = (struct answer){.problem = ares_strerror(status ? status : ARES_ENODATA)};
    entry->expires_us = 0;
    if (status == ARES_SUCCESS) {
        for (const struct ares_addrinfo_node *v6 = info->nodes, *v4 = v6; v6 || v4;) {
            v6 = add_next(answer, v6, AF_INET6);
            v4 = add_next(answer, v4, AF_INET);
        }
        if (answer->count)
            entry->expires_us = clock_us() + (uint64_t)shortest_ttl(info) * 1000000;
    }
    if (info)
        ares_freeaddrinfo(info);
    if (turn_to_host(entry, status))
        return;
    entry->asking = false;
    loop_defer(entry->resolver->loop, &entry->delivery);
}

static void send_question(struct resolver *resolver, struct resolver_entry *entry)
{
    const struct ares_addrinfo_hints hints = {
        .ai_flags = ARES_AI_NOSORT | (*resolv_conf_path ? ARES_AI_ENVHOSTS : 0),
        .ai_family = AF_UNSPEC,
    };
    int status = resolver->channel ? ARES_SUCCESS : open_channel(resolver);

    entry->asking = true;
    if (status != ARES_SUCCESS) {
        on_answer(entry, status, 0, NULL);
        return;
    }
    ares_getaddrinfo(resolver->channel, entry->host.text, NULL, &hints, on_answer, entry);
    set_timer(resolver);
}

static void start_over(struct resolver *resolver)
{
    event_del(&resolver->timer);
    ares_destroy(STEAL(resolver->channel));
    for (struct hash_table_entry *each = resolver->cache.oldest; each; each = each->newer) {
        struct resolver_entry *entry = CONTAINER_OF(each, struct resolver_entry, in_cache);

        if (entry->asking && !entry->is_with_host)
            send_question(resolver, entry);
    }
}

/* False if there is no descriptor to spare. c-ares would then take its files to be absent. */
static bool look_at_settings(struct stat *info)
{
    AUTO_CLOSE int fd =
        open(*resolv_conf_path ? resolv_conf_path : "/etc/resolv.conf", O_RDONLY | O_CLOEXEC);

    *info = (struct stat){0};
    return fd < 0 ? errno != EMFILE && errno != ENFILE : fstat(fd, info) == 0;
}

/* c-ares reads resolv.conf once, but a laptop's resolver changes with its network. Sets errno. */
static bool follow_settings(struct resolver *resolver)
{
    struct stat then = resolver->settings, now;

    if (!look_at_settings(&now))
        return false;
    resolver->settings = now;
    if (resolver->channel &&
        (now.st_size != then.st_size || now.st_mtim.tv_sec != then.st_mtim.tv_sec ||
         now.st_mtim.tv_nsec != then.st_mtim.tv_nsec))
        start_over(resolver);
    return true;
}

/* As it stands, such a name means nothing to DNS, or belongs to multicast DNS (RFC 6762). */
static bool is_for_host(const struct hostname *host)
{
    return !strchr(host->text, '.') || slice_ends(hostname_slice(host), S(".local"));
}

static void ask(struct resolver *resolver, struct resolver_entry *entry)
{
    if (is_for_host(&entry->host) && ask_host(entry))
        return;
    if (follow_settings(resolver)) {
        send_question(resolver, entry);
        return;
    }
    entry->answer = (struct answer){.problem = strerror(errno)};
    loop_defer(resolver->loop, &entry->delivery);
}

static void deliver(struct task *task)
{
    struct resolver_entry *entry = CONTAINER_OF(task, struct resolver_entry, delivery);

    entry->delivering = true; /* a callback may start a lookup, and that may need room */
    for (struct lookup *lookup; !entry->asking && (lookup = TAILQ_FIRST(&entry->waiting));) {
        resolver_cancel(lookup);
        lookup->answered(lookup, &entry->answer);
    }
    entry->delivering = false;
}

static void forget(struct resolver *resolver, struct resolver_entry *entry)
{
    loop_cancel(resolver->loop, &entry->delivery);
    hash_table_remove(&resolver->cache, &entry->in_cache);
    free(entry);
}

/* From the oldest on, drop what has expired, and more if the cache is full. */
static void make_room(struct resolver *resolver)
{
    uint64_t now_us = clock_us();

    for (struct hash_table_entry *next = resolver->cache.oldest; next;) {
        struct resolver_entry *entry = CONTAINER_OF(next, struct resolver_entry, in_cache);

        if (resolver->cache.count < RESOLVER_CACHE_MAX &&
            (entry->asking || now_us < entry->expires_us))
            break;
        next = next->newer;
        if (!entry->asking && !entry->delivering && TAILQ_EMPTY(&entry->waiting))
            forget(resolver, entry);
    }
}

static struct resolver_entry *entry_for(struct resolver *resolver, const struct hostname *host)
{
    struct hash_table_entry *found = hash_table_find(&resolver->cache, hostname_slice(host));

    if (found) {
        hash_table_touch(&resolver->cache, found);
        return CONTAINER_OF(found, struct resolver_entry, in_cache);
    }
    make_room(resolver);

    struct resolver_entry *entry = NEW(struct resolver_entry);

    entry->resolver = resolver;
    entry->host = *host;
    entry->delivery.run = deliver;
    TAILQ_INIT(&entry->waiting);
    if (host->is_address && address_parse(hostname_slice(host), &entry->answer.addresses[0])) {
        entry->answer.count = 1;
        entry->expires_us = UINT64_MAX;
    }
    hash_table_add(&resolver->cache, &entry->in_cache, hostname_slice(&entry->host));
    return entry;
}

void resolver_find(struct resolver *resolver, const struct hostname *host, struct lookup *lookup)
{
    struct resolver_entry *entry = entry_for(resolver, host);

    lookup->entry = entry;
    TAILQ_INSERT_TAIL(&entry->waiting, lookup, link);
    if (clock_us() < entry->expires_us)
        loop_defer(resolver->loop, &entry->delivery);
    else if (!entry->asking)
        ask(resolver, entry);
}

void resolver_cancel(struct lookup *lookup)
{
    if (lookup->entry)
        TAILQ_REMOVE(&lookup->entry->waiting, lookup, link);
    lookup->entry = NULL;
}

void resolver_use_search_list(struct resolver *resolver)
{
    resolver->uses_search_list = true;
}

void resolver_use_host(struct resolver *resolver, struct host_resolver *host_resolver)
{
    resolver->host_resolver = resolver->servers->count ? NULL : host_resolver;
}

void resolver_take_host_answer(struct resolver *resolver, const struct hostname *host,
                               const struct answer *answer)
{
    struct resolver_entry *entry = entry_for(resolver, host);

    entry->answer = *answer;
    entry->expires_us = answer->count ? clock_us() + RESOLVER_HOST_TTL_MS * UINT64_C(1000) : 0;
    entry->asking = entry->is_with_host = false;
    loop_defer(resolver->loop, &entry->delivery);
}

static void on_records(void *argument, int status, UNUSED int timeouts, unsigned char *message,
                       int len)
{
    struct record_query *query = argument;
    bool has_reply = message && (status == ARES_SUCCESS || means_no_such_name(status));

    query->answered(query, has_reply ? (struct slice){(const char *)message, (size_t)len} : S(""));
}

void resolver_query(struct resolver *resolver, const struct hostname *name, uint16_t type,
                    struct record_query *query)
{
    if (!follow_settings(resolver) ||
        (!resolver->channel && open_channel(resolver) != ARES_SUCCESS)) {
        query->answered(query, S(""));
        return;
    }
    ares_query(resolver->channel, name->text, ns_c_in, type, on_records, query);
    set_timer(resolver);
}

struct resolver *resolver_new(struct loop *loop, const struct name_servers *servers)
{
    struct resolver *resolver = NEW(struct resolver);

    resolver->loop = loop;
    resolver->servers = servers;
    evtimer_assign(&resolver->timer, loop->events, on_event, resolver);
    return resolver;
}

void resolver_free(struct resolver *resolver)
{
    if (resolver->channel)
        ares_destroy(resolver->channel);
    event_del(&resolver->timer);
    while (resolver->cache.oldest)
        forget(resolver, CONTAINER_OF(resolver->cache.oldest, struct resolver_entry, in_cache));
    hash_table_free(&resolver->cache);
    free(resolver);
}
