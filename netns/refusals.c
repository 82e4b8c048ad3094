/* An IPv4 raw socket is given the IP header too, and an IPv6 one is not. A reset for a closed port
 * acknowledges the SYN, and has the sequence number 0 (RFC 9293 section 3.10.7.1). */
#include "netns/refusals.h"

#include <linux/filter.h>
#include <netinet/tcp.h>

#include "base/file.h"

enum {
    REFUSAL_FLAGS = TH_RST | TH_ACK,
    FLAGS_OFFSET = 13,
    IPV4_HEADER_MAX = 60,
    KEPT_SIZE = IPV4_HEADER_MAX + sizeof(struct tcphdr),
};

int refusals_open(sa_family_t family)
{
    const struct address loopback = address_loopback(family);
    union socket_address local;
    socklen_t len = address_to_socket(&loopback, 0, &local);
    int fd = socket(family, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, IPPROTO_TCP);

    if (fd >= 0 && bind(fd, &local.any, len) != 0)
        fd_close(&fd);
    return fd;
}

bool refusals_filter(int fd, sa_family_t family)
{
    struct sock_filter program[] = {
        BPF_STMT(BPF_LDX | (family == AF_INET ? BPF_B | BPF_MSH : BPF_IMM), 0),
        BPF_STMT(BPF_LD | BPF_B | BPF_IND, FLAGS_OFFSET),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, REFUSAL_FLAGS, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_IND, offsetof(struct tcphdr, th_seq)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 0, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, KEPT_SIZE),
        BPF_STMT(BPF_RET | BPF_K, 0),
    };
    const struct sock_fprog filter = {COUNT_OF(program), program};

    return setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof(filter)) == 0;
}

/* Some packets may have come before the filter, so each is checked again. */
bool refusals_take(int fd, sa_family_t family, uint16_t *port)
{
    uint8_t packet[KEPT_SIZE] = {0};
    struct tcphdr header;

    if (recv(fd, packet, sizeof(packet), 0) < 0)
        return false;
    memcpy(&header, packet + (family == AF_INET ? 4 * (packet[0] & 0xf) : 0), sizeof(header));
    *port = header.th_flags == REFUSAL_FLAGS && header.th_seq == 0 ? ntohs(header.th_sport) : 0;
    return true;
}
