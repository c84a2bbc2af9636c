#include "gateway/sniffer.h"

#include "base/report.h"
#include "formats/net/packet.h"
#include "gateway/acceptor.h"
#include "gateway/uplink.h"

static enum acceptor_result take_packet(struct acceptor *acceptor)
{
    uint8_t packet[PACKET_SIZE];
    struct acceptor_datagram datagram;
    struct address source;
    struct packet probe;
    enum acceptor_result result = acceptor_receive(acceptor, packet, sizeof(packet), &datagram);

    if (result != ACCEPTOR_TOOK)
        return result;
    size_t length = datagram.length < sizeof(packet) ? datagram.length : sizeof(packet);
    if (address_from_socket(&datagram.source.any, &source, NULL) &&
        packet_parse(acceptor->kind, packet, length, source, datagram.destination, &probe))
        uplink_refused(probe.refusal, probe.address, probe.port, NULL);
    return result;
}

void sniffer_add(int fd, enum gateway_socket kind)
{
    struct sock_fprog filter = packet_filter(kind);

    if (setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof(filter)) < 0)
        die_errno("the gateway cannot filter a raw socket");
    if (kind == GATEWAY_SOCKET_RAW_UDP6)
        acceptor_want_destinations(fd);
    acceptor_add(fd, kind, take_packet);
}
