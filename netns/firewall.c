/* These rules are not what confines the workload: with only lo, a packet has nowhere to go. They
 * make allowed traffic possible, and make the rest fail at once. As nft would list them:
 *
 *     table inet keymoat {
 *         chain divert {
 *             type nat hook output priority -100; policy accept;
 *             tcp dport 53 dnat ip to 192.0.0.8:53
 *             udp dport 53 dnat ip to 192.0.0.8:53
 *             ip daddr 127.0.0.0/8 accept
 *             ip daddr 192.0.0.8 accept
 *             ip6 daddr ::1 accept
 *             ip6 daddr fd6b:6579:6d6f::8 accept
 *             meta l4proto tcp dnat ip to 192.0.0.8:1
 *             meta l4proto tcp dnat ip6 to [fd6b:6579:6d6f::8]:1
 *             reject
 *         }
 *     }
 *
 * Port 53 is taken even on loopback, where resolv.conf points when it is absent or is the host's. A
 * chain of type nat sees only the first packet of a flow, so the rest pay for no rule.
 *
 * They go straight to the kernel. Running nft would take a seventh of the work of a start, and many
 * machines lack it. */
#include "netns/firewall.h"

#include <errno.h>
#include <netinet/in.h>

#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>
#include <linux/netfilter/nfnetlink.h>
#include <linux/netlink.h>

#include "netns/expression.h"
#include "netns/network.h"
#include "netns/privilege.h"

#define TABLE "keymoat"
#define CHAIN "divert"

enum {
    NAT_PRIORITY = -100
};

static void begin(struct netlink *batch, enum nf_tables_msg_types type)
{
    const struct nfgenmsg header = {.nfgen_family = NFPROTO_INET};

    netlink_begin(batch, NFNL_SUBSYS_NFTABLES << 8 | type,
                  NLM_F_ACK | (type == NFT_MSG_DELRULE ? 0 : NLM_F_CREATE | NLM_F_APPEND),
                  BYTES_OF(header));
}

static void begin_rule(struct netlink *batch, enum nf_tables_msg_types type)
{
    begin(batch, type);
    netlink_add_string(batch, NFTA_RULE_TABLE, TABLE);
    netlink_add_string(batch, NFTA_RULE_CHAIN, CHAIN);
}

static size_t open_rule(struct netlink *batch)
{
    begin_rule(batch, NFT_MSG_NEWRULE);
    return netlink_open(batch, NFTA_RULE_EXPRESSIONS);
}

static void add_empty_chain(struct netlink *batch)
{
    begin(batch, NFT_MSG_NEWTABLE);
    netlink_add_string(batch, NFTA_TABLE_NAME, TABLE);

    begin(batch, NFT_MSG_NEWCHAIN);
    netlink_add_string(batch, NFTA_CHAIN_TABLE, TABLE);
    netlink_add_string(batch, NFTA_CHAIN_NAME, CHAIN);
    netlink_add_string(batch, NFTA_CHAIN_TYPE, "nat");

    size_t hook = netlink_open(batch, NFTA_CHAIN_HOOK);

    netlink_add_number(batch, NFTA_HOOK_HOOKNUM, NF_INET_LOCAL_OUT);
    netlink_add_number(batch, NFTA_HOOK_PRIORITY, (uint32_t)NAT_PRIORITY);
    netlink_close(batch, hook);

    begin_rule(batch, NFT_MSG_DELRULE);
}

/* What goes to `port`, or to any if that is 0. */
static void add_diversion(struct netlink *batch, uint8_t protocol, uint16_t port,
                          const struct address *address, uint16_t new_port)
{
    size_t rule = open_rule(batch);

    expression_match_protocol(batch, protocol);
    if (port)
        expression_match_port(batch, port);
    expression_dnat(batch, address, new_port);
    netlink_close(batch, rule);
}

static void add_exemption(struct netlink *batch, const struct address *address, size_t count)
{
    size_t rule = open_rule(batch);

    expression_match_destination(batch, address, count);
    expression_accept(batch);
    netlink_close(batch, rule);
}

static void add_rejection(struct netlink *batch)
{
    size_t rule = open_rule(batch);

    expression_reject(batch);
    netlink_close(batch, rule);
}

bool firewall_apply(struct error *error)
{
    const struct nfgenmsg bracket = {.res_id = htons(NFNL_SUBSYS_NFTABLES)};
    struct netlink batch = {0};

    netlink_begin(&batch, NFNL_MSG_BATCH_BEGIN, 0, BYTES_OF(bracket));
    add_empty_chain(&batch);
    add_diversion(&batch, IPPROTO_TCP, 53, &network_address4, NETWORK_DNS_PORT);
    add_diversion(&batch, IPPROTO_UDP, 53, &network_address4, NETWORK_DNS_PORT);
    add_exemption(&batch, &(struct address){AF_INET, {127}}, 1);
    add_exemption(&batch, &network_address4, 4);
    add_exemption(&batch, &(struct address){AF_INET6, {[15] = 1}}, 16);
    add_exemption(&batch, &network_address6, 16);
    add_diversion(&batch, IPPROTO_TCP, 0, &network_address4, NETWORK_TCP_PORT);
    add_diversion(&batch, IPPROTO_TCP, 0, &network_address6, NETWORK_TCP_PORT);
    add_rejection(&batch);
    netlink_begin(&batch, NFNL_MSG_BATCH_END, 0, BYTES_OF(bracket));
    return netlink_send(&batch, NETLINK_NETFILTER) || firewall_explain(errno, error);
}

bool firewall_explain(int cause, struct error *error)
{
    if (cause == EPERM || cause == EACCES) {
        errno = cause;
        return privilege_refused(error, "install the nftables rules");
    }
    if (cause != ENOENT && cause != EOPNOTSUPP && cause != EPROTONOSUPPORT && cause != EAFNOSUPPORT)
        return error_set(error, "cannot install the nftables rules: %s", strerror(cause));
    return error_set(error,
                     "cannot install the nftables rules: %s. The kernel lacks nf_tables or its NAT "
                     "support; load them with "
                     "'sudo modprobe -a nf_tables nft_chain_nat nft_nat nft_reject_inet'",
                     strerror(cause));
}
