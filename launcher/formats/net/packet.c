#include "formats/net/packet.h"

#include "base/memory.h"
#include "base/reader.h"
#include "formats/net/dns.h"

enum {
    IPV4_SOURCE_AT = 12,
    IPV4_DESTINATION_AT = 16,
    IPV4_HEADER_SIZE = 20,
    TCP_SEQUENCE_AT = 4,
    TCP_FLAGS_AT = 13,
    TCP_RST_ACK = 0x14,
    LOOPBACK_NETWORK = 127,
};

static bool stays_inside(struct address address)
{
    if (address_slot(address) == ADDRESS_SLOT_BOX)
        return true;
    if (address_is_v4(address))
        return address.bytes[12] == LOOPBACK_NETWORK || address.bytes[12] >> 4 == 0xe;
    return address.bytes[0] == 0xff || address_within(address, (struct address){{0}}, 127);
}

/* The box may have meant a server of the host's, which a rule could put at these two addresses. */
static bool is_localhost(struct address address)
{
    return address_equal(address, address_from_v4("\x7f\0\0\1")) ||
           address_equal(address, (struct address){.bytes[15] = 1});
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
    return is_attempt && !reader.failed &&
           (!stays_inside(attempt->address) || (!attempt->udp && is_localhost(attempt->address)));
}
