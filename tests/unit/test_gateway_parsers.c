/* SPDX-License-Identifier: MIT */
/* DNS, ClientHello and raw packets, as the gateway reads them. */
#include <criterion/criterion.h>
#include <string.h>

#include "base/text.h"
#include "formats/net/dns.h"
#include "formats/net/packet.h"
#include "formats/net/sni.h"

#define BYTES(literal) literal, sizeof(literal) - 1
#define QUERY(additional) "\x12\x34\x01\x00\0\1\0\0\0\0\0" additional
#define NAME "\3Api\7Example\0"
#define OPT(version) "\0\0\x29\x10\0\0" version "\0\0\0\0"

static struct address address_of(const char *text)
{
    struct address address;

    cr_assert(address_parse(text, &address));
    return address;
}

static struct dns_query parsed(const char *bytes, size_t length)
{
    struct dns_query query;

    cr_assert(dns_parse(bytes, length, &query));
    return query;
}

Test(dns, a_reply_repeats_the_question_as_it_was_spelt)
{
    static const char expected[] = "\x12\x34\x85\x80\0\1\0\1\0\0\0\0" NAME "\0\1\0\1"
                                   "\xc0\x0c\0\1\0\1\0\0\0\x3c\0\4\x1c\0\0\2";
    struct dns_query query = parsed(BYTES(QUERY("\0") NAME "\0\1\0\1"));
    struct dns_answer answer = {.has_v4 = true, .v4 = address_of("28.0.0.2")};
    uint8_t reply[DNS_REPLY_LIMIT];

    cr_expect_str_eq(query.name, "api.example");
    cr_expect(query.is_hostname);
    cr_assert_eq(dns_reply(&query, &answer, reply), sizeof(expected) - 1);
    cr_expect_arr_eq(reply, expected, sizeof(expected) - 1);
}

Test(dns, other_types_get_an_empty_answer)
{
    struct dns_query query = parsed(BYTES(QUERY("\0") NAME "\0\x10\0\1"));
    uint8_t reply[DNS_REPLY_LIMIT];

    dns_reply(&query, &(struct dns_answer){.has_v4 = true, .has_v6 = true}, reply);
    cr_expect_eq(reply[3] & 0xf, DNS_NOERROR);
    cr_expect_eq(reply[7], 0);
}

Test(dns, only_the_answer_section_of_another_resolver_is_passed_on)
{
#define RECORD "\xc0\x0c\0\x10\0\1\0\0\0\5\0\3\2hi"
    static const char theirs[] =
        "\xff\xff\x81\x80\0\1\0\1\0\0\0\1\3api\7example\0\0\x10\0\1" RECORD OPT("\0");
    static const char expected[] = "\x12\x34\x85\x80\0\1\0\1\0\0\0\0" NAME "\0\x10\0\1" RECORD;
    struct dns_query query = parsed(BYTES(QUERY("\0") NAME "\0\x10\0\1"));
    const uint8_t *bytes = (const uint8_t *)theirs;
    uint8_t reply[DNS_RECORDS_REPLY_LIMIT];
    size_t size = sizeof(expected) - 1;

    cr_assert_eq(dns_reply_with_records(&query, bytes, sizeof(theirs) - 1, size, reply), size);
    cr_expect_arr_eq(reply, expected, size);
    dns_reply_with_records(&query, bytes, sizeof(theirs) - 1, size - 1, reply);
    cr_expect(reply[2] & 2 && reply[7] == 0, "it is truncated");
    for (size_t length = 0; length < size; length++) {
        dns_reply_with_records(&query, bytes, length, size, reply);
        cr_expect_eq(reply[3] & 0xf, DNS_SERVFAIL, "%zu", length);
    }
}

Test(dns, faults_have_their_own_codes)
{
    cr_expect_eq(parsed(BYTES(QUERY("\1") NAME "\0\1\0\1" OPT("\0"))).fault, DNS_NOERROR);
    cr_expect_eq(parsed(BYTES(QUERY("\1") NAME "\0\1\0\1" OPT("\1"))).fault, DNS_BADVERS);
    cr_expect_eq(parsed(BYTES(QUERY("\2") NAME "\0\1\0\1" OPT("\0") OPT("\0"))).fault, DNS_FORMERR);
    cr_expect_eq(parsed(BYTES(QUERY("\0") NAME "\0\1\0\3")).fault, DNS_NOTIMP);
    cr_expect_eq(parsed(BYTES(QUERY("\0") "\xc0\x0c\0\1\0\1")).fault, DNS_FORMERR);
}

Test(dns, no_part_of_a_query_passes_for_a_whole_one)
{
    static const char whole[] = QUERY("\1") NAME "\0\1\0\1" OPT("\0");
    struct dns_query query;

    for (size_t length = 0; length < sizeof(whole) - 1; length++)
        cr_expect(!dns_parse(whole, length, &query) || query.fault == DNS_FORMERR, "%zu", length);
    cr_expect_not(dns_parse(BYTES("\x12\x34\x81\x00\0\1\0\0\0\0\0\0" NAME "\0\1\0\1"), &query));
}

Test(dns, odd_names_are_escaped_and_match_no_rule)
{
    struct dns_query control = parsed(BYTES(QUERY("\0") "\3a\33b\1c\0\0\1\0\1"));

    cr_expect_str_eq(control.name, "a\\x1bb.c");
    cr_expect_not(control.is_hostname);
    cr_expect_not(parsed(BYTES(QUERY("\0") "\13api.example\0\0\1\0\1")).is_hostname);
}

Test(dns, localhost_and_reverse_lookups_need_no_policy)
{
    struct dns_query local = parsed(BYTES(QUERY("\0") "\3app\11localhost\0\0\1\0\1"));
    struct dns_query reverse = parsed(BYTES(QUERY("\0") "\0011\7in-addr\4arpa\0\0\14\0\1"));
    struct dns_query other = parsed(BYTES(QUERY("\0") "\14notlocalhost\0\0\1\0\1"));
    struct dns_answer answer;

    cr_assert(dns_answer_locally(&local, &answer));
    cr_expect_str_eq(address_format(answer.v4).text, "127.0.0.1");
    cr_assert(dns_answer_locally(&reverse, &answer));
    cr_expect_eq(answer.code, DNS_NXDOMAIN);
    cr_expect_not(dns_answer_locally(&other, &answer));
}

static void add_number(struct text *text, size_t number, size_t width)
{
    while (width-- > 0)
        text_add_bytes(text, &(uint8_t){(uint8_t)(number >> 8 * width)}, 1);
}

static void add_zeros(struct text *text, size_t count)
{
    while (count-- > 0)
        add_number(text, 0, 1);
}

/* A hello with `copies` server_name extensions after `padding` bytes, in records of `size`. */
static struct text hello(const char *name, int copies, size_t padding, size_t size)
{
    size_t extensions = 4 + padding + (size_t)copies * (9 + strlen(name));
    autotext struct text message = {0};
    struct text records = {0};

    add_number(&message, 1, 1);
    add_number(&message, 43 + extensions, 3);
    add_zeros(&message, 35);
    text_add_bytes(&message, BYTES("\0\2\x13\1\1\0"));
    add_number(&message, extensions, 2);
    add_number(&message, 0xfe0d, 2);
    add_number(&message, padding, 2);
    add_zeros(&message, padding);
    while (copies-- > 0) {
        add_number(&message, strlen(name) + 5, 4);
        add_number(&message, strlen(name) + 3, 2);
        add_number(&message, strlen(name), 3);
        text_add(&message, name);
    }
    for (size_t at = 0; at < message.length; at += size) {
        size_t length = message.length - at < size ? message.length - at : size;

        text_add(&records, "\x16\3\1");
        add_number(&records, length, 2);
        text_add_bytes(&records, message.data + at, length);
    }
    return records;
}

static enum sni_result judge(struct text bytes, char name[HOSTNAME_SIZE])
{
    enum sni_result result = sni_parse(bytes.data, bytes.length, name);

    text_free(&bytes);
    return result;
}

Test(hello, the_name_is_found_across_segments_and_records)
{
    static const size_t sizes[] = {1, 3, 100, 16384};
    char name[HOSTNAME_SIZE];

    for (size_t i = 0; i < ARRAY_LEN(sizes); i++) {
        autotext struct text bytes = hello("API.example.", 1, 300, sizes[i]);

        for (size_t length = 0; length < bytes.length; length++)
            cr_assert_eq(sni_parse(bytes.data, length, name), SNI_INCOMPLETE);
        cr_assert_eq(sni_parse(bytes.data, bytes.length, name), SNI_NAMED);
        cr_expect_str_eq(name, "api.example");
    }
}

Test(hello, anything_but_one_host_name_is_told_apart)
{
    char name[HOSTNAME_SIZE];

    cr_expect_eq(judge(hello("", 0, 0, 512), name), SNI_NAMELESS);
    cr_expect_eq(judge(hello("a.example", 2, 0, 512), name), SNI_MISNAMED);
    cr_expect_eq(judge(hello("a\n.example", 1, 0, 512), name), SNI_MISNAMED);
    cr_expect_str_eq(name, "a\\x0a.example");
}

Test(hello, other_protocols_and_endless_hellos_are_malformed)
{
    char name[HOSTNAME_SIZE];

    cr_expect_eq(sni_parse(BYTES("G"), name), SNI_MALFORMED);
    cr_expect_eq(sni_parse(BYTES("\x16\3\1\0\0"), name), SNI_MALFORMED);
    cr_expect_eq(judge(hello("a.example", 1, 30000, 16384), name), SNI_NAMED);
    cr_expect_eq(judge(hello("a.example", 1, 40000, 16384), name), SNI_MALFORMED);
    cr_expect_eq(judge(hello("a.example", 1, 30000, 1), name), SNI_MALFORMED);
}

#define IPV4(source, destination) "\x45\0\0\0\0\0\0\0\0\0\0\0" source destination
#define REMOTE "\xcb\0\x71\7"
#define LOOPBACK "\x7f\0\0\1"
#define TCP(sequence, flags) "\x15\x38\xc0\0\0\0\0" sequence "\0\0\0\1\x50" flags "\0\0\0\0\0\0"

static bool sighted(enum packet_kind kind, const char *bytes, size_t length, struct packet *attempt)
{
    return packet_parse(kind, bytes, length, address_of("2001:db8::1"), address_of("2001:db8::2"),
                        attempt);
}

Test(packet, a_reset_for_a_closed_port_names_what_was_dialled)
{
    enum packet_kind kind = PACKET_TCP4;
    struct packet attempt;

    cr_assert(sighted(kind, BYTES(IPV4(REMOTE, LOOPBACK) TCP("\0", "\x14")), &attempt));
    cr_expect_str_eq(address_format(attempt.address).text, "203.0.113.7");
    cr_expect_eq(attempt.port, 5432);
    cr_expect_not(sighted(kind, BYTES(IPV4(REMOTE, LOOPBACK) TCP("\1", "\x14")), &attempt));
    cr_expect_not(sighted(kind, BYTES(IPV4(REMOTE, LOOPBACK) TCP("\0", "\x10")), &attempt));
    cr_expect(sighted(kind, BYTES(IPV4(LOOPBACK, LOOPBACK) TCP("\0", "\x14")), &attempt));
    cr_expect_not(sighted(kind, BYTES(IPV4("\x7f\0\0\2", LOOPBACK) TCP("\0", "\x14")), &attempt));
    cr_expect_not(sighted(kind, BYTES(IPV4(REMOTE, LOOPBACK) "\x15\x38"), &attempt));
    cr_assert(sighted(PACKET_TCP6, BYTES(TCP("\0", "\x14")), &attempt));
    cr_expect_str_eq(address_format(attempt.address).text, "2001:db8::1");
}

Test(packet, a_datagram_counts_unless_it_is_dns_or_stays_inside)
{
    enum packet_kind kind = PACKET_UDP4;
    struct packet attempt;

    cr_assert(sighted(kind, BYTES(IPV4(LOOPBACK, REMOTE) "\xc0\0\0\x7b"), &attempt));
    cr_expect(attempt.udp);
    cr_expect_eq(attempt.port, 123);
    cr_expect_not(sighted(kind, BYTES(IPV4(LOOPBACK, REMOTE) "\xc0\0\0\x35"), &attempt));
    cr_expect_not(sighted(kind, BYTES(IPV4(LOOPBACK, LOOPBACK) "\xc0\0\0\x7b"), &attempt));
    cr_assert(sighted(PACKET_UDP6, BYTES("\xc0\0\0\x7b"), &attempt));
    cr_expect_str_eq(address_format(attempt.address).text, "2001:db8::2");
}
