/* DNS queries and their replies, and the packets that the gateway's raw sockets see. */
#include <string.h>

#include "formats/net/dns.h"
#include "formats/net/packet.h"
#include "tests/fuzz/fuzz.h"

static void read_as_packet(const uint8_t *data, size_t size)
{
    struct address source = address_of_slot(ADDRESS_SLOT_FIRST_NAME, AF_INET6);
    struct packet attempt;

    for (int kind = PACKET_TCP4; kind <= PACKET_UDP6; kind++)
        if (packet_parse(kind, data, size, source, source, &attempt))
            require(attempt.udp == (kind == PACKET_UDP4 || kind == PACKET_UDP6));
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
        answer = (struct dns_answer){.has_v4 = true, .has_v6 = true};
    }
    size_t length = dns_reply(&query, &answer, reply);
    require(length <= sizeof(reply) && memcmp(reply, data, 2) == 0);
    /* Or two resolvers could answer each other for ever. */
    require(!dns_parse(reply, length, &query));
    return 0;
}
