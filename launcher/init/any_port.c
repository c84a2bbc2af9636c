/* SPDX-License-Identifier: MIT */
/*
 * A socket listens on one port, so an nftables rule of the box's namespace hands it the others. The
 * tproxy statement rewrites no packet, and an accepted socket's own address is what was dialled.
 * The rule only picks a listener: every connection still needs the supervisor's verdict.
 */
#include "init/any_port.h"

#include <errno.h>
#include <netinet/in.h>
#include <string.h>

#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>
#include <linux/netfilter/nfnetlink.h>
#include <linux/netlink.h>

#include "base/address.h"
#include "base/report.h"
#include "base/text.h"
#include "base/wire.h"
#include "init/network.h"

#define NAME "agentjail"

enum {
    OWN_PORT = 4, /* unassigned, and below those that a box may bind */
};

static void add_bytes(struct text *batch, uint16_t type, const void *bytes, size_t length)
{
    text_add_bytes(batch, &(struct nlattr){(uint16_t)(NLA_HDRLEN + length), type}, NLA_HDRLEN);
    text_add_bytes(batch, bytes, length);
    text_add_bytes(batch, "\0\0\0", NLA_ALIGN(length) - length);
}

static void add_number(struct text *batch, uint16_t type, uint32_t number)
{
    add_bytes(batch, type, &(uint32_t){htonl(number)}, sizeof(number));
}

static void add_string(struct text *batch, uint16_t type, const char *string)
{
    add_bytes(batch, type, string, strlen(string) + 1);
}

/* Adds `inner` as a nested attribute, and frees it. */
static void add_nested(struct text *batch, uint16_t type, struct text *inner)
{
    add_bytes(batch, type | NLA_F_NESTED, inner->data, inner->length);
    text_free(inner);
}

static void add_value(struct text *fields, uint16_t type, const void *bytes, size_t length)
{
    struct text value = {0};

    add_bytes(&value, NFTA_DATA_VALUE, bytes, length);
    add_nested(fields, type, &value);
}

static void add_expression(struct text *list, const char *name, struct text *fields)
{
    struct text item = {0};

    add_string(&item, NFTA_EXPR_NAME, name);
    add_nested(&item, NFTA_EXPR_DATA, fields);
    add_nested(list, NFTA_LIST_ELEM, &item);
}

static void add_comparison(struct text *list, uint32_t operation, const void *bytes, size_t length)
{
    struct text fields = {0};

    add_number(&fields, NFTA_CMP_SREG, NFT_REG_1);
    add_number(&fields, NFTA_CMP_OP, operation);
    add_value(&fields, NFTA_CMP_DATA, bytes, length);
    add_expression(list, "cmp", &fields);
}

/* The rule ends here if the packet has `bytes` at that place. */
static void add_exception(struct text *list, uint32_t header, uint32_t offset, const void *bytes,
                          size_t length)
{
    struct text fields = {0};

    add_number(&fields, NFTA_PAYLOAD_DREG, NFT_REG_1);
    add_number(&fields, NFTA_PAYLOAD_BASE, header);
    add_number(&fields, NFTA_PAYLOAD_OFFSET, offset);
    add_number(&fields, NFTA_PAYLOAD_LEN, (uint32_t)length);
    add_expression(list, "payload", &fields);
    add_comparison(list, NFT_CMP_NEQ, bytes, length);
}

static struct text expressions(uint8_t family)
{
    struct address own =
        address_of_slot(ADDRESS_SLOT_BOX, family == NFPROTO_IPV4 ? AF_INET : AF_INET6);
    struct text list = {0};
    struct text fields = {0};

    add_number(&fields, NFTA_META_DREG, NFT_REG_1);
    add_number(&fields, NFTA_META_KEY, NFT_META_L4PROTO);
    add_expression(&list, "meta", &fields);
    add_comparison(&list, NFT_CMP_EQ, &(uint8_t){IPPROTO_TCP}, 1);
    if (family == NFPROTO_IPV4) {
        add_exception(&list, NFT_PAYLOAD_NETWORK_HEADER, IPV4_DESTINATION_AT, "\x7f", 1);
        add_exception(&list, NFT_PAYLOAD_NETWORK_HEADER, IPV4_DESTINATION_AT, own.bytes + 12, 4);
    } else {
        add_exception(&list, NFT_PAYLOAD_NETWORK_HEADER, IPV6_DESTINATION_AT, &in6addr_loopback,
                      sizeof(own));
        add_exception(&list, NFT_PAYLOAD_NETWORK_HEADER, IPV6_DESTINATION_AT, &own, sizeof(own));
    }
    add_exception(&list, NFT_PAYLOAD_TRANSPORT_HEADER, DESTINATION_PORT_AT,
                  &(uint16_t){htons(DNS_PORT)}, sizeof(uint16_t));
    add_number(&fields, NFTA_IMMEDIATE_DREG, NFT_REG_1);
    add_value(&fields, NFTA_IMMEDIATE_DATA, &(uint16_t){htons(OWN_PORT)}, sizeof(uint16_t));
    add_expression(&list, "immediate", &fields);
    add_number(&fields, NFTA_TPROXY_FAMILY, family);
    add_number(&fields, NFTA_TPROXY_REG_PORT, NFT_REG_1);
    add_expression(&list, "tproxy", &fields);
    return list;
}

/* Adds a message with `fields`, and frees them. */
static void add_message(struct text *batch, uint16_t type, uint8_t family, struct text *fields)
{
    bool frames = type == NFNL_MSG_BATCH_BEGIN || type == NFNL_MSG_BATCH_END;
    struct nfgenmsg subject = {family, NFNETLINK_V0, htons(frames ? NFNL_SUBSYS_NFTABLES : 0)};
    struct nlmsghdr header = {
        .nlmsg_len = (uint32_t)NLMSG_LENGTH(sizeof(subject) + fields->length),
        .nlmsg_type = frames ? type : (uint16_t)(NFNL_SUBSYS_NFTABLES << 8 | type),
        .nlmsg_flags = NLM_F_REQUEST | (frames ? 0 : NLM_F_CREATE),
    };

    text_add_bytes(batch, &header, sizeof(header));
    text_add_bytes(batch, &subject, sizeof(subject));
    text_add_bytes(batch, text_string(fields), fields->length);
    text_free(fields);
}

static void add_table(struct text *batch, uint8_t family)
{
    struct text fields = {0};
    struct text inner = {0};

    add_string(&fields, NFTA_TABLE_NAME, NAME);
    add_message(batch, NFT_MSG_NEWTABLE, family, &fields);

    add_string(&fields, NFTA_CHAIN_TABLE, NAME);
    add_string(&fields, NFTA_CHAIN_NAME, NAME);
    add_string(&fields, NFTA_CHAIN_TYPE, "filter");
    add_number(&inner, NFTA_HOOK_HOOKNUM, NF_INET_PRE_ROUTING);
    add_number(&inner, NFTA_HOOK_PRIORITY, 0);
    add_nested(&fields, NFTA_CHAIN_HOOK, &inner);
    add_message(batch, NFT_MSG_NEWCHAIN, family, &fields);

    add_string(&fields, NFTA_RULE_TABLE, NAME);
    add_string(&fields, NFTA_RULE_CHAIN, NAME);
    inner = expressions(family);
    add_nested(&fields, NFTA_RULE_EXPRESSIONS, &inner);
    add_message(batch, NFT_MSG_NEWRULE, family, &fields);
}

/* The kernel has dealt with the batch when send() returns, and answers only a failure. */
static bool add_rules(bool ipv6)
{
    autoclose int netlink = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_NETFILTER);
    autotext struct text batch = {0};
    struct {
        struct nlmsghdr header;
        struct nlmsgerr outcome;
    } reply = {0};

    add_message(&batch, NFNL_MSG_BATCH_BEGIN, AF_UNSPEC, &(struct text){0});
    add_table(&batch, NFPROTO_IPV4);
    if (ipv6)
        add_table(&batch, NFPROTO_IPV6);
    add_message(&batch, NFNL_MSG_BATCH_END, AF_UNSPEC, &(struct text){0});
    if (netlink < 0 || send(netlink, batch.data, batch.length, 0) < 0)
        return false;
    if (recv(netlink, &reply, sizeof(reply), MSG_DONTWAIT) < 0)
        return errno == EAGAIN;
    errno = -reply.outcome.error;
    return false;
}

int any_port_listen(bool ipv6)
{
    union socket_address any;
    socklen_t length =
        address_to_socket(ipv6 ? (struct address){{0}} : address_from_v4("\0\0\0"), OWN_PORT, &any);
    int fd = network_socket(any.any.sa_family, SOCK_STREAM);

    if (fd < 0 || setsockopt(fd, IPPROTO_IP, IP_TRANSPARENT, &(int){1}, sizeof(int)) < 0 ||
        bind(fd, &any.any, length) < 0 || !network_listen(fd) || !add_rules(ipv6))
        die_with_fix(error_of("--audit: cannot catch connections to every port, which takes "
                              "nftables with tproxy: %s",
                              strerror(errno)),
                     "sudo modprobe nft_tproxy; or use --allow '*', and name any other ports");
    return fd;
}
