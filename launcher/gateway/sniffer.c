#include "gateway/sniffer.h"

#include "base/report.h"
#include "gateway/acceptor.h"
#include "formats/net/packet.h"
#include "gateway/uplink.h"

static enum intake_result take_packet(struct intake *intake)
{
    uint8_t packet[PROBE_SIZE];
    struct intake_datagram datagram;
    struct address source;
    struct probe probe;
    enum intake_result result = intake_receive(intake, packet, sizeof(packet), &datagram);

    if (result != INTAKE_TOOK)
        return result;
    size_t length = datagram.length < sizeof(packet) ? datagram.length : sizeof(packet);
    if (address_from_socket(&datagram.source.any, &source, NULL) &&
        probe_parse(intake->kind, packet, length, source, datagram.destination, &probe))
        uplink_refused(probe.refusal, probe.address, probe.port, NULL);
    return result;
}

void lookout_add(int fd, enum wire_socket kind)
{
    struct sock_fprog filter = probe_filter(kind);

    if (setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof(filter)) < 0)
        die_errno("the gateway cannot filter a raw socket");
    if (kind == WIRE_SOCKET_RAW_UDP6)
        intake_want_destinations(fd);
    intake_add(fd, kind, take_packet);
}
