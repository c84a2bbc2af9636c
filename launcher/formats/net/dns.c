/* SPDX-License-Identifier: MIT */
#include "formats/net/dns.h"

#include <string.h>

#include "base/reader.h"
#include "base/text.h"
#include "formats/net/name_escape.h"

enum {
    HEADER_SIZE = 12,
    QUESTION_COUNT_AT = 4,
    FLAG_REPLY = 0x8000,
    FLAG_OPCODE = 0x7800,
    FLAG_AUTHORITATIVE = 0x0400,
    FLAG_TRUNCATED = 0x0200,
    FLAG_RECURSION_DESIRED = 0x0100,
    FLAG_RECURSION_AVAILABLE = 0x0080,
    LABEL_LIMIT = 63,
    NAME_LIMIT = 255,
    POINTER = 0xc0,
    TTL_SECONDS = 60,
};

/* A question's name comes first in the message, so it has nothing to point back to. */
static bool read_name(struct reader *reader, struct dns_query *query)
{
    char dotted[NAME_LIMIT];
    size_t length = 0;
    bool dot_in_label = false;

    for (struct reader label; (label = reader_block(reader, 1)).left > 0;) {
        if (label.left > LABEL_LIMIT || length + label.left + 1 >= NAME_LIMIT)
            return false;
        dot_in_label |= memchr(label.at, '.', label.left) != NULL;
        memcpy(dotted + length, label.at, label.left);
        length += label.left;
        dotted[length++] = '.';
    }
    if (length == 0)
        name_escape(".", 1, query->name);
    else if (dot_in_label)
        name_escape(dotted, length - 1, query->name);
    else
        query->is_hostname = name_normalize(dotted, length - 1, query->name);
    return !reader->failed;
}

static void skip_name(struct reader *reader)
{
    uint32_t length;

    while ((length = reader_number(reader, 1)) > 0 && length < POINTER)
        reader_take(reader, length);
    if (length >= POINTER)
        reader_take(reader, 1);
}

static enum dns_code read_records(struct reader *reader, uint32_t count, struct dns_query *query)
{
    uint32_t version = 0;

    for (; count > 0 && !reader->failed; count--) {
        skip_name(reader);
        uint32_t type = reader_number(reader, 2);
        uint32_t size = reader_number(reader, 2);
        uint32_t lifetime = reader_number(reader, 4);
        reader_block(reader, 2);
        if (type != DNS_TYPE_OPT)
            continue;
        if (query->edns)
            return DNS_FORMERR;
        query->edns = true;
        if (size > query->datagram_limit)
            query->datagram_limit = (uint16_t)size;
        version = lifetime >> 16 & 0xff;
    }
    if (reader->failed)
        return DNS_FORMERR;
    return version == 0 ? DNS_NOERROR : DNS_BADVERS;
}

static enum dns_code read_sections(struct reader *reader, struct dns_query *query)
{
    uint32_t questions = reader_number(reader, 2);
    uint32_t records = 0;

    for (int section = 0; section < 3; section++)
        records += reader_number(reader, 2);
    const uint8_t *question = reader->at;
    if (questions != 1 || !read_name(reader, query))
        return DNS_FORMERR;
    query->type = (uint16_t)reader_number(reader, 2);
    uint32_t class = reader_number(reader, 2);
    if (reader->failed)
        return DNS_FORMERR;
    query->question_length = (uint16_t)(reader->at - question);
    memcpy(query->question, question, query->question_length);

    enum dns_code fault = read_records(reader, records, query);
    return fault == DNS_NOERROR && class != DNS_CLASS_IN ? DNS_NOTIMP : fault;
}

bool dns_parse(const void *bytes, size_t length, struct dns_query *query)
{
    struct reader reader = reader_over(bytes, length);

    *query = (struct dns_query){.id = (uint16_t)reader_number(&reader, 2),
                                .datagram_limit = DNS_REPLY_LIMIT};
    query->flags = (uint16_t)reader_number(&reader, 2);
    if (length < HEADER_SIZE || length > DNS_QUERY_LIMIT || (query->flags & FLAG_REPLY))
        return false;
    query->fault = query->flags & FLAG_OPCODE ? DNS_NOTIMP : read_sections(&reader, query);
    return true;
}

static bool is_within(const struct dns_query *query, const char *dot_and_zone)
{
    return query->is_hostname && (string_equal(query->name, dot_and_zone + 1) ||
                                  string_ends_with(query->name, dot_and_zone));
}

bool dns_answer_locally(const struct dns_query *query, struct dns_answer *answer)
{
    *answer = (struct dns_answer){.code = query->fault};
    if (query->fault != DNS_NOERROR)
        return true;
    if (is_within(query, ".localhost")) {
        answer->has_v4 = address_parse("127.0.0.1", &answer->v4);
        answer->has_v6 = address_parse("::1", &answer->v6);
        return true;
    }
    /* The rest of .arpa is for the policy, because home networks use names under home.arpa. */
    answer->code = DNS_NXDOMAIN;
    return is_within(query, ".in-addr.arpa") || is_within(query, ".ip6.arpa") ||
           is_within(query, ".resolver.arpa") || is_within(query, ".ipv4only.arpa");
}

static uint8_t *put(uint8_t *at, uint32_t number, size_t width)
{
    while (width-- > 0)
        *at++ = (uint8_t)(number >> 8 * width);
    return at;
}

static uint8_t *put_address(uint8_t *at, uint16_t type, const struct dns_answer *answer)
{
    const struct address *address = type == DNS_TYPE_A ? &answer->v4 : &answer->v6;
    uint32_t size = type == DNS_TYPE_A ? 4 : 16;

    at = put(at, POINTER << 8 | HEADER_SIZE, 2);
    at = put(at, type, 2);
    at = put(at, DNS_CLASS_IN, 2);
    at = put(at, TTL_SECONDS, 4);
    at = put(at, size, 2);
    return mempcpy(at, address->bytes + sizeof(address->bytes) - size, size);
}

static uint8_t *put_edns(uint8_t *at, enum dns_code code)
{
    at = put(at, 0, 1);
    at = put(at, DNS_TYPE_OPT, 2);
    at = put(at, DNS_QUERY_LIMIT, 2);
    at = put(at, (uint32_t)code >> 4 << 24, 4);
    return put(at, 0, 2);
}

/* `status` is a code, with or without FLAG_TRUNCATED. */
static uint8_t *put_question(uint8_t *at, const struct dns_query *query, uint32_t status,
                             uint32_t answers)
{
    uint32_t flags = FLAG_REPLY | FLAG_AUTHORITATIVE | FLAG_RECURSION_AVAILABLE |
                     (query->flags & (FLAG_OPCODE | FLAG_RECURSION_DESIRED)) |
                     (status & (FLAG_TRUNCATED | 0xf));

    at = put(at, query->id, 2);
    at = put(at, flags, 2);
    at = put(at, query->question_length > 0, 2);
    at = put(at, answers, 2);
    at = put(at, 0, 2);
    at = put(at, query->edns, 2);
    return mempcpy(at, query->question, query->question_length);
}

size_t dns_reply(const struct dns_query *query, const struct dns_answer *answer,
                 uint8_t reply[DNS_REPLY_LIMIT])
{
    bool has_record = (query->type == DNS_TYPE_A && answer->has_v4) ||
                      (query->type == DNS_TYPE_AAAA && answer->has_v6);
    uint8_t *at = put_question(reply, query, answer->code, has_record);

    if (answer->is_lame)
        put(reply + sizeof(query->id), FLAG_REPLY | (query->flags & FLAG_RECURSION_DESIRED), 2);
    if (has_record)
        at = put_address(at, query->type, answer);
    if (query->edns)
        at = put_edns(at, answer->code);
    return (size_t)(at - reply);
}

/*
 * The two questions are equally long, so the pointers in compressed names still hold. The later
 * sections are left out: they give real addresses, which the box could not reach by name.
 */
size_t dns_reply_with_records(const struct dns_query *query, const uint8_t *theirs, size_t length,
                              size_t limit, uint8_t reply[DNS_RECORDS_REPLY_LIMIT])
{
    struct reader reader = reader_over(theirs, length);

    reader_take(&reader, QUESTION_COUNT_AT);
    uint32_t questions = reader_number(&reader, 2);
    uint32_t answers = reader_number(&reader, 2);
    reader_take(&reader, 2 + 2);
    skip_name(&reader);
    reader_take(&reader, 2 + 2);
    size_t first = length - reader.left;
    for (uint32_t i = 0; i < answers && !reader.failed; i++) {
        skip_name(&reader);
        reader_take(&reader, 2 + 2 + 4); /* type, class and lifetime */
        reader_block(&reader, 2);
    }
    if (reader.failed || questions != 1 || length > DNS_LONGEST_RECORDS ||
        first != (size_t)HEADER_SIZE + query->question_length)
        return dns_reply(query, &(struct dns_answer){.code = DNS_SERVFAIL}, reply);

    size_t end = length - reader.left;
    bool fits = end + (query->edns ? DNS_EDNS_SIZE : 0) <= limit;
    uint8_t *at =
        put_question(reply, query, fits ? DNS_NOERROR : FLAG_TRUNCATED, fits ? answers : 0);
    if (fits)
        at = mempcpy(at, theirs + first, end - first);
    if (query->edns)
        at = put_edns(at, DNS_NOERROR);
    return (size_t)(at - reply);
}
