/* SPDX-License-Identifier: MIT */
/* DNS queries and their replies, and the packets that the gateway's raw sockets see. */
#include <string.h>

#include "formats/net/dns.h"
#include "formats/net/packet.h"
#include "tests/fuzz/fuzz.h"

static void read_as_packet(const uint8_t *data, size_t size)
{
    struct address source = address_of_slot(ADDRESS_SLOT_FIRST_NAME, AF_INET6);
    struct packet attempt;
    struct packet_syn syn;

    for (int kind = PACKET_TCP4; kind <= PACKET_UDP6; kind++) {
        if (packet_parse_syn(kind, data, size, source, source, &syn)) {
            struct packet_syn marked = packet_marked(&syn);
            struct packet_syn reset = packet_reset(&syn);

            /* Or the gateway would answer its own packets. */
            require(
                !packet_parse_syn(PACKET_TCP6, marked.header, marked.length, source, source, &syn));
            require(
                !packet_parse(PACKET_TCP6, reset.header, reset.length, source, source, &attempt));
        }
        if (packet_parse(kind, data, size, source, source, &attempt))
            require(attempt.udp == (kind == PACKET_UDP4 || kind == PACKET_UDP6));
    }
}

/* The input stands for the host resolver's reply to the question that it begins with. */
static void read_as_records(const struct dns_query *query, const uint8_t *data, size_t size)
{
    uint8_t reply[DNS_RECORDS_REPLY_LIMIT];

    require(dns_reply_with_records(query, data, size, DNS_REPLY_LIMIT, reply) <= DNS_REPLY_LIMIT);
    require(dns_reply_with_records(query, data, size, sizeof(reply), reply) <= sizeof(reply));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    uint8_t reply[DNS_REPLY_LIMIT];
    char normal[HOSTNAME_SIZE];
    struct dns_answer answer;
    struct dns_query query;

    read_as_packet(data, size);
    if (!dns_parse(data, size, &query))
        return 0;
    if (!dns_answer_locally(&query, &answer)) {
        require(query.fault == DNS_NOERROR && fuzz_is_printable(query.name));
        require(!query.is_hostname || (hostname_normalize(query.name, strlen(query.name), normal) &&
                                       string_equal(normal, query.name)));
        read_as_records(&query, data, size);
        answer = (struct dns_answer){.has_v4 = true, .has_v6 = true};
    }
    size_t length = dns_reply(&query, &answer, reply);
    require(length <= sizeof(reply) && memcmp(reply, data, 2) == 0);
    /* Or two resolvers could answer each other for ever. */
    require(!dns_parse(reply, length, &query));
    return 0;
}
