/* SPDX-License-Identifier: MIT */
/* DNS messages: reading one query and writing its reply. Pure functions. */
#pragma once

#include "base/address.h"
#include "base/hostname.h"
#include "base/wire.h"

enum {
    DNS_QUERY_LIMIT = 1232,
    DNS_REPLY_LIMIT = 512,
    DNS_EDNS_SIZE = 11,
    DNS_RECORDS_REPLY_LIMIT = DNS_LONGEST_RECORDS + DNS_EDNS_SIZE,
    DNS_QUESTION_LIMIT = 255 + 4,
};

enum dns_code {
    DNS_NOERROR = 0,
    DNS_FORMERR = 1,
    DNS_SERVFAIL = 2,
    DNS_NXDOMAIN = 3,
    DNS_NOTIMP = 4,
    DNS_BADVERS = 16,
};

struct dns_query {
    enum dns_code fault; /* unless DNS_NOERROR, the reply is this and `name` means nothing */
    char name[HOSTNAME_SIZE];
    bool is_hostname; /* if not, `name` is escaped */
    uint16_t type;

    /* What the reply repeats. */
    uint16_t id;
    uint16_t flags;
    bool edns;
    uint16_t datagram_limit; /* the longest reply that the client takes over UDP */
    uint16_t question_length;
    uint8_t question[DNS_QUESTION_LIMIT];
};

struct dns_answer {
    enum dns_code code;
    /* Clears the AA and RA flags. glibc then fails as on SERVFAIL, which would stall musl. */
    bool is_lame;
    bool has_v4;
    bool has_v6;
    struct address v4;
    struct address v6;
};

/* False for bytes that deserve no reply at all. */
bool dns_parse(const void *bytes, size_t length, struct dns_query *query);
/*
 * Answers a faulty query, localhost and a resolver's questions about addresses and itself. False
 * if it is for the policy to say.
 */
bool dns_answer_locally(const struct dns_query *query, struct dns_answer *answer);
/* Returns the reply's length. */
size_t dns_reply(const struct dns_query *query, const struct dns_answer *answer,
                 uint8_t reply[DNS_REPLY_LIMIT]);
/*
 * The same, with the answer section of another resolver's reply to that question. A reply that is
 * longer than `limit` is marked as truncated, and an unreadable one becomes a failure.
 */
size_t dns_reply_with_records(const struct dns_query *query, const uint8_t *theirs, size_t length,
                              size_t limit, uint8_t reply[DNS_RECORDS_REPLY_LIMIT]);
