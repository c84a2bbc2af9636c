/* SPDX-License-Identifier: MIT */
/* Numbers that IP, TCP and DNS fix. The eBPF program includes this too, so it includes nothing. */
#pragma once

/* Each _AT is an offset from the start of its header. */
enum {
    IP_VERSION_AT = 0, /* in the high four bits */
    IPV4_SOURCE_AT = 12,
    IPV4_DESTINATION_AT = 16,
    IPV4_HEADER_SIZE = 20,
    IPV4_LONGEST_HEADER = 60,
    IPV4_LOOPBACK_NETWORK = 127,
    IPV6_DESTINATION_AT = 24,
    IPV6_LAST_WORD_AT = 12, /* in an address */

    /* TCP and UDP both begin with these. */
    SOURCE_PORT_AT = 0,
    DESTINATION_PORT_AT = 2,

    TCP_SEQUENCE_AT = 4,
    TCP_ACKNOWLEDGED_AT = 8,
    TCP_SIZE_AT = 12, /* in the high four bits, as a count of 32-bit words */
    TCP_FLAGS_AT = 13,
    TCP_CHECKSUM_AT = 16,
    TCP_URGENT_AT = 18,
    TCP_HEADER_SIZE = 20,
    TCP_LONGEST_HEADER = 60,
    TCP_SYN = 0x02,
    TCP_RST = 0x04,
    TCP_ACK = 0x10,

    DNS_PORT = 53,
    DNS_LONGEST_RECORDS = 8192, /* ours: the longest reply with SRV or TXT records */
    DNS_CLASS_IN = 1,
    DNS_TYPE_A = 1,
    DNS_TYPE_TXT = 16,
    DNS_TYPE_AAAA = 28,
    DNS_TYPE_SRV = 33,
    DNS_TYPE_OPT = 41,
};
