/* SPDX-License-Identifier: MIT */
#include "base/packet_filter.h"

#include <linux/filter.h>
#include <string.h>

#include "base/memory.h"

enum {
    DROP = 0,
    KEEP_HEADERS = PACKET_SIZE,
    KEEP_ALL = INT32_MAX,
    LONGEST_FILTER = 32 + 5 * PACKET_MAX_BYPASSES,
};

struct program {
    struct sock_filter code[LONGEST_FILTER];
    size_t length;
};

#define LOAD(size, mode, offset) BPF_STMT(BPF_LD | (size) | (mode), (uint32_t)(offset))
#define LOAD_IP(size, offset) LOAD(size, BPF_ABS, SKF_NET_OFF + (offset))
/* The index register holds where the transport header starts. */
#define LOAD_TRANSPORT(size, offset) LOAD(size, BPF_IND, offset)
#define MASK(bits) BPF_STMT(BPF_ALU | BPF_AND | BPF_K, bits)
#define SKIP_IF(value, count) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, count, 0)
#define SKIP_UNLESS(value, count) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, count)
#define RETURN(verdict) BPF_STMT(BPF_RET | BPF_K, verdict)
#define RETURN_IF(value, verdict) SKIP_UNLESS(value, 1), RETURN(verdict)
#define RETURN_UNLESS(value, verdict) SKIP_IF(value, 1), RETURN(verdict)
#define ADD(program, ...) \
    add(program, (struct sock_filter[]){__VA_ARGS__}, sizeof((struct sock_filter[]){__VA_ARGS__}))

static void add(struct program *program, const struct sock_filter *code, size_t size)
{
    memcpy(program->code + program->length, code, size);
    program->length += size / sizeof(*code);
}

static void add_datagrams(struct program *program, bool v4)
{
    ADD(program, LOAD_TRANSPORT(BPF_H, SOURCE_PORT_AT), RETURN_IF(DNS_PORT, DROP),
        LOAD_TRANSPORT(BPF_H, DESTINATION_PORT_AT), RETURN_IF(DNS_PORT, DROP));
    if (v4)
        ADD(program, LOAD_IP(BPF_B, IPV4_DESTINATION_AT), RETURN_IF(IPV4_LOOPBACK_NETWORK, DROP));
    else /* Of the addresses that begin with 32 zero bits, only ::1 is in use. */
        ADD(program, LOAD_IP(BPF_W, IPV6_DESTINATION_AT), RETURN_UNLESS(0, KEEP_HEADERS),
            LOAD_IP(BPF_W, IPV6_DESTINATION_AT + IPV6_LAST_WORD_AT), RETURN_IF(1, DROP));
    ADD(program, RETURN(KEEP_HEADERS));
}

/* With the flags loaded, returns `held` for a SYN that must wait, and `other` for all else. */
static void add_syns(struct program *program, const struct packet_bypass *bypasses, size_t count,
                     uint32_t held, uint32_t other)
{
    ADD(program, RETURN_UNLESS(TCP_SYN, other), LOAD_TRANSPORT(BPF_H, TCP_URGENT_AT),
        RETURN_IF(PACKET_MARK, other));
    if (count > 0)
        ADD(program, LOAD_IP(BPF_B, IP_VERSION_AT), MASK(0xf0), SKIP_UNLESS(4 << 4, 2),
            LOAD_IP(BPF_W, IPV4_DESTINATION_AT), BPF_STMT(BPF_JMP | BPF_JA, 1),
            LOAD_IP(BPF_W, IPV6_DESTINATION_AT + IPV6_LAST_WORD_AT), BPF_STMT(BPF_ST, 0));
    for (size_t i = 0; i < count && i < PACKET_MAX_BYPASSES; i++) {
        uint32_t word;

        memcpy(&word, bypasses[i].address.bytes + IPV6_LAST_WORD_AT, sizeof(word));
        ADD(program, BPF_STMT(BPF_LD | BPF_MEM, 0), SKIP_UNLESS(ntohl(word), 3),
            LOAD_TRANSPORT(BPF_H, DESTINATION_PORT_AT), RETURN_IF(bypasses[i].port, other));
    }
    ADD(program, RETURN(held));
}

bool packet_filter_attach(int fd, enum packet_filter kind, const struct packet_bypass *bypasses,
                          size_t count)
{
    struct program program = {.length = 0};

    /* Only a raw IPv4 socket gets the IP header. The index register starts at zero. */
    if (kind == PACKET_FILTER_TCP4 || kind == PACKET_FILTER_UDP4)
        ADD(&program, BPF_STMT(BPF_LDX | BPF_B | BPF_MSH, 0));
    if (kind == PACKET_FILTER_UDP4 || kind == PACKET_FILTER_UDP6) {
        add_datagrams(&program, kind == PACKET_FILTER_UDP4);
    } else {
        ADD(&program, LOAD_TRANSPORT(BPF_B, TCP_FLAGS_AT), MASK(TCP_SYN | TCP_RST | TCP_ACK));
        if (kind == PACKET_FILTER_LISTENER) {
            add_syns(&program, bypasses, count, DROP, KEEP_ALL);
        } else {
            ADD(&program, SKIP_UNLESS(TCP_RST | TCP_ACK, 4), LOAD_TRANSPORT(BPF_W, TCP_SEQUENCE_AT),
                RETURN_IF(0, KEEP_HEADERS), RETURN(DROP));
            add_syns(&program, bypasses, count, KEEP_HEADERS, DROP);
        }
    }
    struct sock_fprog filter = {(unsigned short)program.length, program.code};
    return setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof(filter)) == 0;
}
