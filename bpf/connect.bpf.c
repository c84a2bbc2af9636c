/* SPDX-License-Identifier: MIT */
/*
 * The kernel's side of the hook. It uses only stable interfaces, so it needs no kernel BTF.
 *
 * The box's network namespace is the boundary, and this is a second check within it: it fails a
 * refused call at once, and names the process.
 */
#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_endian.h>
#include <bpf/bpf_helpers.h>

#include "base/wire.h"
#include "maps.h"

enum {
    REFUSE, /* with EPERM */
    PERMIT,
};

enum {
    SOCK_DGRAM = 2,
};

struct {
    __uint(type, BPF_MAP_TYPE_LPM_TRIE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, MAP_MAX_NETWORKS);
    __type(key, struct map_network_key);
    __type(value, __u32);
} networks SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_LPM_TRIE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, MAP_MAX_PORT_PREFIXES);
    __type(key, struct map_port_key);
    __type(value, __u32);
} ports SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct map_state);
} state SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, MAP_RING_BYTES);
} refusals SEC(".maps");

static __always_inline bool is_v4(const struct map_address *address)
{
    return (address->words[0] | address->words[1]) == 0 && address->words[2] == bpf_htonl(0xffff);
}

static __always_inline bool is_same(const struct map_address *a, const struct map_address *b)
{
    return a->words[0] == b->words[0] && a->words[1] == b->words[1] && a->words[2] == b->words[2] &&
           a->words[3] == b->words[3];
}

/* Loopback, the unspecified address, which means loopback, and the box's own address. */
static __always_inline bool is_local(const struct map_address *to, const struct map_state *box)
{
    __u32 last = bpf_ntohl(to->words[3]);

    if (is_v4(to))
        return last == 0 || last >> 24 == 127 || to->words[3] == box->box_v4.words[3];
    return ((to->words[0] | to->words[1] | to->words[2]) == 0 && last <= 1) ||
           is_same(to, &box->box_v6);
}

static __always_inline bool is_multicast(const struct map_address *to)
{
    return is_v4(to) ? bpf_ntohl(to->words[3]) >> 28 == 0xe : bpf_ntohl(to->words[0]) >> 24 == 0xff;
}

static __always_inline bool is_listed(const struct map_address *to, __be16 port)
{
    struct map_network_key network = {.prefix = 8 * sizeof(*to), .address = *to};
    const __u32 *set = bpf_map_lookup_elem(&networks, &network);

    if (!set)
        return false;
    struct map_port_key key = {.prefix = MAP_SET_BITS + MAP_PORT_BITS, .set = *set, .port = port};
    return bpf_map_lookup_elem(&ports, &key) != NULL;
}

static __always_inline int judge(struct bpf_sock_addr *call, struct map_address to, bool udp)
{
    __u32 first = 0;
    struct map_state *box = bpf_map_lookup_elem(&state, &first);
    __be16 port = (__be16)call->user_port;

    if (!box)
        return REFUSE;
    /* An inner sandbox's network namespace leads nowhere, and its addresses are its own. */
    if (bpf_get_netns_cookie(call) != box->netns_cookie)
        return PERMIT;
    if (port == bpf_htons(DNS_PORT) || is_local(&to, box) || (!udp && is_listed(&to, port)))
        return PERMIT;
    /* Service discovery is background noise, and no rule could allow it. */
    if (udp && is_multicast(&to))
        return REFUSE;

    struct map_refusal refusal = {
        .address = to, .pid = bpf_get_current_pid_tgid() >> 32, .port = port, .udp = udp};
    bpf_get_current_comm(refusal.comm, sizeof(refusal.comm));
    if (bpf_ringbuf_output(&refusals, &refusal, sizeof(refusal), 0) != 0)
        __sync_fetch_and_add(&box->lost, 1);
    return REFUSE;
}

static __always_inline struct map_address destination4(const struct bpf_sock_addr *call)
{
    return (struct map_address){{0, 0, bpf_htonl(0xffff), call->user_ip4}};
}

static __always_inline struct map_address destination6(const struct bpf_sock_addr *call)
{
    return (struct map_address){
        {call->user_ip6[0], call->user_ip6[1], call->user_ip6[2], call->user_ip6[3]}};
}

/* Connecting a UDP socket sends nothing, and glibc does it to sort addresses. */
SEC("cgroup/connect4") int jail_connect4(struct bpf_sock_addr *call)
{
    return call->type == SOCK_DGRAM ? PERMIT : judge(call, destination4(call), false);
}

SEC("cgroup/connect6") int jail_connect6(struct bpf_sock_addr *call)
{
    return call->type == SOCK_DGRAM ? PERMIT : judge(call, destination6(call), false);
}

SEC("cgroup/sendmsg4") int jail_sendmsg4(struct bpf_sock_addr *call)
{
    return judge(call, destination4(call), true);
}

SEC("cgroup/sendmsg6") int jail_sendmsg6(struct bpf_sock_addr *call)
{
    return judge(call, destination6(call), true);
}

const char jail_license[] SEC("license") = "MIT";
