/* nscd, systemd-resolved and Avahi answer on sockets in /run, which the sandbox does not share.
 * What is left to do here is to stop the C library from wanting them. */
#include "sandbox/resolver_config.h"

#include <sys/utsname.h>
#include <unistd.h>

#include "base/endpoint.h"
#include "base/file.h"
#include "netns/network.h"

#define NSSWITCH_PATH  "/etc/nsswitch.conf"
#define LOOPBACK_HOSTS "127.0.0.1 localhost\n::1 localhost ip6-localhost ip6-loopback\n"

void resolver_config_write_hosts(struct buf *out, struct slice machine)
{
    struct hostname name;

    buf_add(out, S(LOOPBACK_HOSTS));
    if (hostname_parse(machine, &name) && !name.is_address && strcmp(name.text, "localhost") != 0)
        buf_format(out, "127.0.1.1 %s\n", name.text);
}

void resolver_config_write_nsswitch(struct buf *out, struct slice original)
{
    for (struct slice line; original.len;) {
        slice_split(&original, '\n', &line);

        struct slice database = {line.ptr, slice_find(line, ':')};

        if (!slice_equal_nocase(slice_trim(database), S("hosts")))
            buf_format(out, "%.*s\n", SLICE_ARG(line));
    }
    buf_add(out, S("hosts: files dns\n"));
}

static void add_file(struct plan *plan, const char *path, struct slice content)
{
    VEC_PUSH(plan->files, (struct sandbox_file){(char *)path, content});
}

void resolver_config_prepare(struct resolver_config *names)
{
    AUTO_BUF struct buf original = {0};
    struct utsname system = {0};
    struct error ignored;

    uname(&system);
    resolver_config_write_hosts(&names->hosts, slice_of(system.nodename));

    /* Where there is none to read, the C library's default is files and DNS already. */
    if (file_read(NSSWITCH_PATH, SANDBOX_CONFIG_MAX, &original, &ignored))
        resolver_config_write_nsswitch(&names->nsswitch, buf_slice(&original));
}

void resolver_config_add_to_plan(const struct resolver_config *names, struct plan *plan)
{
    /* Without ndots:0, glibc would first try a short name under the machine's domain. */
    add_file(plan, "/etc/resolv.conf", S("nameserver " NETWORK_ADDRESS4 "\noptions ndots:0\n"));
    add_file(plan, "/etc/hosts",
             plan->lists_machine ? S(LOOPBACK_HOSTS) : buf_slice(&names->hosts));
    if (buf_len(&names->nsswitch))
        add_file(plan, NSSWITCH_PATH, buf_slice(&names->nsswitch));
}

void resolver_config_free(struct resolver_config *names)
{
    buf_free(&names->hosts);
    buf_free(&names->nsswitch);
}
