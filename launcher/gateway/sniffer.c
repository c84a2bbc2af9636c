/* SPDX-License-Identifier: MIT */
#include "gateway/sniffer.h"

#include "formats/net/packet.h"
#include "gateway/acceptor.h"
#include "gateway/handshake.h"
#include "gateway/parent.h"

static const enum packet_kind packet_kinds[] = {
    [GATEWAY_SOCKET_RAW_TCP4] = PACKET_TCP4,
    [GATEWAY_SOCKET_RAW_UDP4] = PACKET_UDP4,
    [GATEWAY_SOCKET_RAW_TCP6] = PACKET_TCP6,
    [GATEWAY_SOCKET_RAW_UDP6] = PACKET_UDP6,
};

static enum acceptor_result take_packet(struct acceptor *acceptor)
{
    uint8_t packet[PACKET_SIZE];
    struct acceptor_datagram datagram;
    struct address source;
    struct packet attempt;
    struct packet_syn syn;
    enum packet_kind kind = packet_kinds[acceptor->kind];
    enum acceptor_result result = acceptor_receive(acceptor, packet, sizeof(packet), &datagram);

    if (result != ACCEPTOR_TOOK || !address_from_socket(&datagram.source.any, &source, NULL))
        return result;
    size_t length = datagram.length < sizeof(packet) ? datagram.length : sizeof(packet);
    if (packet_parse_syn(kind, packet, length, source, datagram.destination, &syn))
        handshake_hold(acceptor, &syn);
    else if (packet_parse(kind, packet, length, source, datagram.destination, &attempt))
        parent_refused(attempt.udp ? GATEWAY_REFUSED_UDP : GATEWAY_REFUSED_TCP, attempt.address,
                       attempt.port, NULL);
    return result;
}

void sniffer_add(int fd, enum gateway_socket kind)
{
    acceptor_add(fd, kind, take_packet);
}
