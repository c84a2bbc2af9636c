/* SPDX-License-Identifier: MIT */
#include "formats/net/packet.h"

#include <string.h>

#include "base/memory.h"
#include "base/reader.h"

static bool stays_inside(struct address address)
{
    if (address_slot(address) == ADDRESS_SLOT_BOX)
        return true;
    if (address_is_v4(address))
        return address.bytes[12] == IPV4_LOOPBACK_NETWORK || address.bytes[12] >> 4 == 0xe;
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
        is_attempt = sequence == 0 && reader_number(&reader, 1) == (TCP_RST | TCP_ACK);
        *attempt = (struct packet){false, source, source_port};
    } else {
        is_attempt = source_port != DNS_PORT && destination_port != DNS_PORT;
        *attempt = (struct packet){true, destination, destination_port};
    }
    return is_attempt && !reader.failed &&
           (!stays_inside(attempt->address) || (!attempt->udp && is_localhost(attempt->address)));
}

static uint32_t number_at(const struct packet_syn *syn, size_t offset, size_t width)
{
    struct reader reader = reader_over(syn->header + offset, width);

    return reader_number(&reader, width);
}

static void put_number(struct packet_syn *segment, size_t offset, size_t width, uint32_t number)
{
    for (; width > 0; number >>= 8)
        segment->header[offset + --width] = (uint8_t)number;
}

bool packet_parse_syn(enum packet_kind kind, const void *packet, size_t length,
                      struct address source, struct address destination, struct packet_syn *syn)
{
    struct reader reader = reader_over(packet, length);

    if (kind == PACKET_TCP4 ? !read_ipv4_header(&reader, &source, &destination)
                            : kind != PACKET_TCP6)
        return false;
    size_t size = reader.left > TCP_SIZE_AT ? (reader.at[TCP_SIZE_AT] >> 4) * 4U : 0;
    const uint8_t *header = reader_take(&reader, size);
    if (reader.failed || size < TCP_HEADER_SIZE)
        return false;
    *syn = (struct packet_syn){.source = source, .destination = destination, .length = size};
    memcpy(syn->header, header, size);
    syn->source_port = (uint16_t)number_at(syn, SOURCE_PORT_AT, 2);
    syn->port = (uint16_t)number_at(syn, DESTINATION_PORT_AT, 2);
    return (header[TCP_FLAGS_AT] & (TCP_SYN | TCP_RST | TCP_ACK)) == TCP_SYN && syn->port != 0 &&
           number_at(syn, TCP_URGENT_AT, 2) != PACKET_MARK;
}

static uint32_t sum_of(const uint8_t *bytes, size_t length)
{
    uint32_t sum = 0;

    for (size_t i = 0; i < length; i += 2)
        sum += (uint32_t)bytes[i] << 8 | bytes[i + 1];
    return sum;
}

/* The prefix of a mapped IPv4 address adds 0xffff, which is zero in this arithmetic. */
static void put_checksum(struct packet_syn *segment)
{
    put_number(segment, TCP_CHECKSUM_AT, 2, 0);
    uint32_t sum = sum_of(segment->source.bytes, sizeof(segment->source.bytes)) +
                   sum_of(segment->destination.bytes, sizeof(segment->destination.bytes)) +
                   IPPROTO_TCP + (uint32_t)segment->length +
                   sum_of(segment->header, segment->length);

    while (sum > UINT16_MAX)
        sum = (sum & UINT16_MAX) + (sum >> 16);
    put_number(segment, TCP_CHECKSUM_AT, 2, ~sum);
}

struct packet_syn packet_marked(const struct packet_syn *syn)
{
    struct packet_syn marked = *syn;

    put_number(&marked, TCP_URGENT_AT, 2, PACKET_MARK);
    put_checksum(&marked);
    return marked;
}

struct packet_syn packet_reset(const struct packet_syn *syn)
{
    struct packet_syn reset = {.source = syn->destination,
                               .destination = syn->source,
                               .source_port = syn->port,
                               .port = syn->source_port,
                               .length = TCP_HEADER_SIZE};

    put_number(&reset, SOURCE_PORT_AT, 2, reset.source_port);
    put_number(&reset, DESTINATION_PORT_AT, 2, reset.port);
    put_number(&reset, TCP_SEQUENCE_AT, 4, 1);
    put_number(&reset, TCP_ACKNOWLEDGED_AT, 4, number_at(syn, TCP_SEQUENCE_AT, 4) + 1);
    reset.header[TCP_SIZE_AT] = TCP_HEADER_SIZE / 4 << 4;
    reset.header[TCP_FLAGS_AT] = TCP_RST | TCP_ACK;
    put_checksum(&reset);
    return reset;
}
