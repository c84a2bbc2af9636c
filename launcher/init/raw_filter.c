#include "init/raw_filter.h"

#include "base/memory.h"

enum {
    IPV4_DESTINATION_AT = 16,
    IPV6_DESTINATION_AT = 24,
    TCP_SEQUENCE_AT = 4,
    TCP_FLAGS_AT = 13,
    TCP_RST_ACK = 0x14,
    LOOPBACK_NETWORK = 127,
    DNS_PORT = 53,
    HEADERS_SIZE = 80, /* enough for the longest IPv4 header and a TCP header */
};

#define LOAD(size, mode, offset) BPF_STMT(BPF_LD | (size) | (mode), (uint32_t)(offset))
#define DROP BPF_STMT(BPF_RET | BPF_K, 0)
#define KEEP BPF_STMT(BPF_RET | BPF_K, HEADERS_SIZE)
#define DROP_IF(value) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, 1), DROP
#define DROP_UNLESS(value) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 1, 0), DROP

/* These set the index register to where the transport header starts. */
#define AFTER_IPV4_HEADER BPF_STMT(BPF_LDX | BPF_B | BPF_MSH, 0)
#define AT_START BPF_STMT(BPF_LDX | BPF_IMM, 0)

#define ONLY_CLOSED_PORTS \
    LOAD(BPF_B, BPF_IND, TCP_FLAGS_AT), DROP_UNLESS(TCP_RST_ACK), \
        LOAD(BPF_W, BPF_IND, TCP_SEQUENCE_AT), DROP_UNLESS(0)
#define NO_DNS \
    LOAD(BPF_H, BPF_IND, 0), DROP_IF(DNS_PORT), LOAD(BPF_H, BPF_IND, 2), DROP_IF(DNS_PORT)
#define NO_IPV4_LOOPBACK(offset) LOAD(BPF_B, BPF_ABS, offset), DROP_IF(LOOPBACK_NETWORK)
/* Of the addresses that begin with 64 zero bits, only ::1 is in use. */
#define NO_IPV6_LOOPBACK \
    LOAD(BPF_W, BPF_ABS, SKF_NET_OFF + IPV6_DESTINATION_AT), \
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 0, 0, 3), \
        LOAD(BPF_W, BPF_ABS, SKF_NET_OFF + IPV6_DESTINATION_AT + 12), DROP_IF(1)

struct sock_fprog raw_filter(enum gateway_socket kind)
{
    static struct sock_filter tcp4[] = {AFTER_IPV4_HEADER, ONLY_CLOSED_PORTS, KEEP};
    static struct sock_filter udp4[] = {AFTER_IPV4_HEADER, NO_DNS,
                                        NO_IPV4_LOOPBACK(IPV4_DESTINATION_AT), KEEP};
    static struct sock_filter tcp6[] = {AT_START, ONLY_CLOSED_PORTS, KEEP};
    static struct sock_filter udp6[] = {AT_START, NO_DNS, NO_IPV6_LOOPBACK, KEEP};

    switch (kind) {
    case GATEWAY_SOCKET_RAW_TCP4:
        return (struct sock_fprog){ARRAY_LEN(tcp4), tcp4};
    case GATEWAY_SOCKET_RAW_UDP4:
        return (struct sock_fprog){ARRAY_LEN(udp4), udp4};
    case GATEWAY_SOCKET_RAW_TCP6:
        return (struct sock_fprog){ARRAY_LEN(tcp6), tcp6};
    default:
        return (struct sock_fprog){ARRAY_LEN(udp6), udp6};
    }
}
