#include "formats/net/packet.h"

#include "base/memory.h"
#include "base/reader.h"
#include "formats/net/dns.h"

enum {
    IPV4_SOURCE_AT = 12,
    IPV4_DESTINATION_AT = 16,
    IPV4_HEADER_SIZE = 20,
    IPV6_DESTINATION_AT = 24,
    TCP_SEQUENCE_AT = 4,
    TCP_FLAGS_AT = 13,
    TCP_RST_ACK = 0x14,
    LOOPBACK_NETWORK = 127,
};

#define LOAD(size, mode, offset) BPF_STMT(BPF_LD | (size) | (mode), (uint32_t)(offset))
#define DROP BPF_STMT(BPF_RET | BPF_K, 0)
#define KEEP BPF_STMT(BPF_RET | BPF_K, PACKET_SIZE)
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

struct sock_fprog packet_filter(enum packet_kind kind)
{
    static struct sock_filter tcp4[] = {AFTER_IPV4_HEADER, ONLY_CLOSED_PORTS,
                                        NO_IPV4_LOOPBACK(IPV4_SOURCE_AT), KEEP};
    static struct sock_filter udp4[] = {AFTER_IPV4_HEADER, NO_DNS,
                                        NO_IPV4_LOOPBACK(IPV4_DESTINATION_AT), KEEP};
    static struct sock_filter tcp6[] = {AT_START, ONLY_CLOSED_PORTS, KEEP};
    static struct sock_filter udp6[] = {AT_START, NO_DNS, NO_IPV6_LOOPBACK, KEEP};

    switch (kind) {
    case PACKET_TCP4:
        return (struct sock_fprog){ARRAY_LEN(tcp4), tcp4};
    case PACKET_UDP4:
        return (struct sock_fprog){ARRAY_LEN(udp4), udp4};
    case PACKET_TCP6:
        return (struct sock_fprog){ARRAY_LEN(tcp6), tcp6};
    default:
        return (struct sock_fprog){ARRAY_LEN(udp6), udp6};
    }
}

static bool stays_inside(struct address address)
{
    if (address_slot(address) == ADDRESS_SLOT_BOX)
        return true;
    if (address_is_v4(address))
        return address.bytes[12] == LOOPBACK_NETWORK || address.bytes[12] >> 4 == 0xe;
    return address.bytes[0] == 0xff || address_within(address, (struct address){{0}}, 127);
}

static bool read_ipv4_header(struct reader *packet, struct address *source,
                             struct address *destination)
{
    const uint8_t *header = reader_take(packet, IPV4_HEADER_SIZE);
    size_t size = header ? (header[0] & 0xf) * 4U : 0;

    if (size < IPV4_HEADER_SIZE)
        return false;
    *source = address_from_v4(header + IPV4_SOURCE_AT);
    *destination = address_from_v4(header + IPV4_DESTINATION_AT);
    reader_take(packet, size - IPV4_HEADER_SIZE);
    return true;
}

bool packet_parse(enum packet_kind kind, const void *packet, size_t length, struct address source,
                  struct address destination, struct packet *attempt)
{
    struct reader reader = reader_over(packet, length);
    bool is_attempt;

    if ((kind == PACKET_TCP4 || kind == PACKET_UDP4) &&
        !read_ipv4_header(&reader, &source, &destination))
        return false;
    uint16_t source_port = (uint16_t)reader_number(&reader, 2);
    uint16_t destination_port = (uint16_t)reader_number(&reader, 2);

    if (kind == PACKET_TCP4 || kind == PACKET_TCP6) {
        uint32_t sequence = reader_number(&reader, 4);

        reader_take(&reader, TCP_FLAGS_AT - TCP_SEQUENCE_AT - 4);
        is_attempt = sequence == 0 && reader_number(&reader, 1) == TCP_RST_ACK;
        *attempt = (struct packet){false, source, source_port};
    } else {
        is_attempt = source_port != DNS_PORT && destination_port != DNS_PORT;
        *attempt = (struct packet){true, destination, destination_port};
    }
    return is_attempt && !reader.failed && !stays_inside(attempt->address);
}
