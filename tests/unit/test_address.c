/* SPDX-License-Identifier: MIT */
#include <criterion/criterion.h>
#include <string.h>

#include "base/address.h"
#include "tests/unit/seeded.h"

static struct address parsed(const char *text)
{
    struct address address;

    cr_assert(address_parse(text, &address), "%s", text);
    return address;
}

static struct address random_address(void)
{
    struct address address;

    for (size_t i = 0; i < sizeof(address.bytes); i++)
        address.bytes[i] = (uint8_t)(seeded_below(3) ? seeded_below(256) : 0);
    return seeded_below(2) ? address : address_from_v4(address.bytes);
}

static const struct {
    enum address_class class;
    const char *addresses;
} classes[] = {
    {ADDRESS_PUBLIC, "9.255.255.255 11.0.0.0 172.15.255.255 172.32.0.0 100.63.255.255 100.128.0.0 "
                     "198.18.0.5 192.0.2.1 203.0.113.7 28.1.0.0 223.255.255.255 2001:db8::1"},
    {ADDRESS_PRIVATE, "10.0.0.0 10.255.255.255 172.16.0.0 172.31.255.255 192.168.0.1 100.64.0.0 "
                      "100.127.255.255 fc00:: fdff::1"},
    {ADDRESS_LOOPBACK, "127.0.0.1 127.255.255.255 ::1"},
    {ADDRESS_LINK_LOCAL, "169.254.0.0 169.254.169.254 100.100.100.200 168.63.129.16 fe80::1 "
                         "febf::1 fd00:ec2::254"},
    {ADDRESS_UNROUTABLE, "0.0.0.0 0.1.2.3 224.0.0.1 240.0.0.1 255.255.255.255 :: ff02::1"},
    {ADDRESS_IN_BOX, "28.0.0.1 28.0.255.255 3a61:6a00::2"},
};

static void expect_class_in_every_wrapping(const char *text, enum address_class class)
{
    struct address address = parsed(text);
    unsigned high = address.bytes[12] << 8 | address.bytes[13];
    unsigned low = address.bytes[14] << 8 | address.bytes[15];
    strings forms = {0};

    vec_push(&forms, xstrdup(text));
    if (address_is_v4(address)) {
        vec_push(&forms, xasprintf("::ffff:%s", text));
        vec_push(&forms, xasprintf("::ffff:0:%s", text));
        vec_push(&forms, xasprintf("::%s", text));
        vec_push(&forms, xasprintf("64:ff9b::%s", text));
        vec_push(&forms, xasprintf("2002:%x:%x::1", high, low));
        vec_push(&forms, xasprintf("2001:0:1:2:3:4:%x:%x", high ^ 0xffff, low ^ 0xffff));
    }
    vec_each (form, &forms)
        cr_expect_eq(address_classify(parsed(*form)), class, "%s", *form);
    strings_free(&forms);
}

Test(address, classes_hold_to_their_edges_and_in_every_wrapping)
{
    for (size_t i = 0; i < ARRAY_LEN(classes); i++) {
        autofree char *list = xstrdup(classes[i].addresses);

        for (char *rest = list, *text; (text = strsep(&rest, " "));)
            expect_class_in_every_wrapping(text, classes[i].class);
    }
}

Test(address, loose_spellings_are_refused)
{
    static const char *const bad[] = {"",          "127.1",     "0x7f.0.0.1", "2130706433", "[::1]",
                                      "1.2.3.256", "010.0.0.1", "1.2.3.4 ",   "fe80::1%lo"};
    struct address address;

    for (size_t i = 0; i < ARRAY_LEN(bad); i++)
        cr_expect_not(address_parse(bad[i], &address), "%s", bad[i]);
}

Test(address, survives_text_and_socket_forms)
{
    for (int round = 0; round < 2000; round++) {
        struct address address = random_address();
        struct address back;
        union socket_address socket;
        uint16_t port;

        cr_assert(address_equal(parsed(address_format(address).text), address));
        cr_assert_eq(address_to_socket(address, (uint16_t)round, &socket),
                     address_is_v4(address) ? sizeof(socket.v4) : sizeof(socket.v6));
        cr_assert(address_from_socket(&socket.any, &back, &port));
        cr_assert(address_equal(back, address) && port == round);
    }
}

Test(address, a_prefix_covers_exactly_its_bits)
{
    for (int round = 0; round < 5000; round++) {
        struct address network = random_address();
        struct address address = network;
        unsigned prefix = seeded_below(ADDRESS_BITS + 1);
        unsigned bit = seeded_below(ADDRESS_BITS);

        address.bytes[bit / 8] ^= (uint8_t)(0x80 >> bit % 8);
        cr_assert_eq(address_within(address, network, prefix), bit >= prefix);
    }
}

Test(address, slots_map_both_ways)
{
    for (int slot = 0; slot < ADDRESS_SLOTS; slot += 257) {
        cr_assert_eq(address_slot(address_of_slot((unsigned)slot, AF_INET)), slot);
        cr_assert_eq(address_slot(address_of_slot((unsigned)slot, AF_INET6)), slot);
    }
    cr_assert_eq(address_slot(parsed("28.1.0.2")), -1);
}
