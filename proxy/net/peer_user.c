#include "net/peer_user.h"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <unistd.h>

#include "base/address.h"
#include "base/bounds.h"
#include "base/file.h"

static void name_end(const union socket_address *address, __be32 ip[4], __be16 *port)
{
    if (address->any.sa_family == AF_INET) {
        ip[0] = address->v4.sin_addr.s_addr;
        *port = address->v4.sin_port;
    } else {
        memcpy(ip, &address->v6.sin6_addr, sizeof(address->v6.sin6_addr));
        *port = address->v6.sin6_port;
    }
}

/* Whether the socket that is bound to `from` and connected to `to` is this user's. */
static bool is_own(int diag, const union socket_address *from, const union socket_address *to)
{
    struct {
        struct nlmsghdr header;
        struct inet_diag_req_v2 body;
    } request = {
        {.nlmsg_len = sizeof(request),
         .nlmsg_type = SOCK_DIAG_BY_FAMILY,
         .nlmsg_flags = NLM_F_REQUEST},
        {.sdiag_family = (uint8_t)from->any.sa_family,
         .sdiag_protocol = IPPROTO_TCP,
         .idiag_states = UINT32_MAX,
         .id.idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}},
    };
    struct {
        struct nlmsghdr header;
        struct inet_diag_msg body;
    } reply = {0};
    struct inet_diag_sockid *id = &request.body.id;

    name_end(from, id->idiag_src, &id->idiag_sport);
    name_end(to, id->idiag_dst, &id->idiag_dport);
    while (recv(diag, &reply, sizeof(reply), MSG_DONTWAIT) > 0)
        continue; /* an answer that an earlier worker did not live to read */

    /* The kernel answers before send() returns. If there is no such connection it may describe a
     * listener, whose other port is 0. A socket that has been closed has no inode, and claims to
     * be root's. */
    return send(diag, &request, sizeof(request), 0) == sizeof(request) &&
           recv(diag, &reply, sizeof(reply), MSG_DONTWAIT) == sizeof(reply) &&
           reply.header.nlmsg_type == SOCK_DIAG_BY_FAMILY &&
           reply.body.id.idiag_dport == id->idiag_dport && reply.body.idiag_inode != 0 &&
           reply.body.idiag_uid == geteuid();
}

/* In a user namespace, every user that is not mapped appears under one id. */
static bool shares_id_with_others(void)
{
    AUTO_BUF struct buf overflow = {0};
    AUTO_BUF struct buf map = {0};
    struct error ignored;
    uint64_t id = 65534;

    if (file_read("/proc/sys/kernel/overflowuid", KIB, &overflow, &ignored)) {
        struct slice text = buf_slice(&overflow);

        if (!slice_to_number(slice_take(&text, slice_find(text, '\n')), UINT32_MAX, &id))
            return true;
    }
    return geteuid() == id && !(file_read("/proc/self/uid_map", KIB, &map, &ignored) &&
                                slice_contains(buf_slice(&map), S("4294967295")));
}

bool peer_user_check_id(struct error *error)
{
    return !shares_id_with_others() ||
           error_set(error, "this user's id also stands for all users outside its namespace");
}

int peer_user_open(int listener, struct error *error)
{
    int diag = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    const struct sockaddr_nl kernel = {.nl_family = AF_NETLINK};
    union socket_address own = {0}, nobody = {0};

    /* Once it is connected to the kernel, no other process can send to it. */
    if (diag < 0 || connect(diag, (const struct sockaddr *)&kernel, sizeof(kernel)) != 0 ||
        getsockname(listener, &own.any, &(socklen_t){sizeof(own)}) != 0) {
        error_errno(error, "cannot open a sock_diag socket");
    } else if (peer_user_check_id(error)) {
        nobody.any.sa_family = own.any.sa_family;
        if (is_own(diag, &own, &nobody))
            return diag;
        error_set(error, "the kernel does not say who owns a TCP socket (CONFIG_INET_DIAG)");
    }
    fd_close(&diag);
    return -1;
}

bool peer_user_is_own(int diag, int connection)
{
    union socket_address peer = {0}, own = {0};

    return getpeername(connection, &peer.any, &(socklen_t){sizeof(peer)}) == 0 &&
           getsockname(connection, &own.any, &(socklen_t){sizeof(own)}) == 0 &&
           is_own(diag, &peer, &own);
}
