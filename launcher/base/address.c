/* SPDX-License-Identifier: MIT */
#include "base/address.h"

#include <arpa/inet.h>
#include <string.h>

#include "base/memory.h"

#define V4(a, b, c, d) \
    { \
        { \
            [10] = 0xff, 0xff, a, b, c, d \
        } \
    }

static const struct address any_v4 = V4(0, 0, 0, 0);
static const struct address slots_v4 = V4(28, 0, 0, 0);
static const struct address slots_v6 = {{0x3a, 0x61, 0x6a}};

/* The first match counts. */
static const struct {
    struct address network;
    unsigned prefix;
    enum address_class class;
} classes[] = {
    {V4(127, 0, 0, 0), 96 + 8, ADDRESS_LOOPBACK},
    {V4(0, 0, 0, 0), 96 + 8, ADDRESS_UNROUTABLE},
    {V4(224, 0, 0, 0), 96 + 3, ADDRESS_UNROUTABLE},
    {V4(169, 254, 0, 0), 96 + 16, ADDRESS_LINK_LOCAL},
    {V4(100, 100, 100, 200), 128, ADDRESS_LINK_LOCAL}, /* Alibaba's metadata */
    {V4(168, 63, 129, 16), 128, ADDRESS_LINK_LOCAL},   /* Azure's host agent */
    {V4(192, 0, 0, 0), 96 + 24, ADDRESS_LINK_LOCAL},   /* protocol assignments, Oracle's metadata */
    {V4(10, 0, 0, 0), 96 + 8, ADDRESS_PRIVATE},
    {V4(172, 16, 0, 0), 96 + 12, ADDRESS_PRIVATE},
    {V4(192, 168, 0, 0), 96 + 16, ADDRESS_PRIVATE},
    {V4(100, 64, 0, 0), 96 + 10, ADDRESS_PRIVATE},
    {{{[15] = 1}}, 128, ADDRESS_LOOPBACK},
    {{{0}}, 128, ADDRESS_UNROUTABLE},
    {{{0xff}}, 8, ADDRESS_UNROUTABLE},
    {{{0xfe, 0x80}}, 10, ADDRESS_LINK_LOCAL},
    {{{0xfd, 0x00, 0x0e, 0xc2}}, 64, ADDRESS_LINK_LOCAL}, /* AWS's metadata */
    {{{0xfd, 0x20, 0x00, 0xce}}, 64, ADDRESS_LINK_LOCAL}, /* Google's metadata */
    {{{0xfe, 0xc0}}, 10, ADDRESS_PRIVATE},
    {{{0xfc}}, 7, ADDRESS_PRIVATE},
    {{{0x00, 0x64, 0xff, 0x9b, 0x00, 0x01}}, 48, ADDRESS_PRIVATE}, /* a site's own NAT64 */
};

/* IPv6 ranges that carry an IPv4 address, and where. */
static const struct {
    struct address network;
    unsigned prefix;
    unsigned offset;
    uint8_t flip;
} wrappings[] = {
    {{{0x00, 0x64, 0xff, 0x9b}}, 96, 12, 0},             /* NAT64 */
    {{{0x00, 0x64, 0xff, 0x9b, 0x00, 0x01}}, 96, 12, 0}, /* NAT64, local use */
    {{{[8] = 0xff, 0xff}}, 96, 12, 0},                   /* translated */
    {{{0}}, 96, 12, 0},                                  /* compatible */
    {{{0x20, 0x02}}, 16, 2, 0},                          /* 6to4 */
    {{{0x20, 0x01}}, 32, 12, 0xff},                      /* Teredo */
};

struct address address_from_v4(const void *four_bytes)
{
    struct address address = any_v4;

    memcpy(address.bytes + 12, four_bytes, 4);
    return address;
}

bool address_is_v4(struct address address)
{
    return memcmp(address.bytes, any_v4.bytes, 12) == 0;
}

bool address_equal(struct address a, struct address b)
{
    return memcmp(a.bytes, b.bytes, sizeof(a.bytes)) == 0;
}

bool address_parse(const char *text, struct address *address)
{
    *address = any_v4;
    return inet_pton(AF_INET, text, address->bytes + 12) == 1 ||
           inet_pton(AF_INET6, text, address->bytes) == 1;
}

struct address_text address_format(struct address address)
{
    struct address_text result;

    if (address_is_v4(address))
        inet_ntop(AF_INET, address.bytes + 12, result.text, sizeof(result.text));
    else
        inet_ntop(AF_INET6, address.bytes, result.text, sizeof(result.text));
    return result;
}

struct address address_masked(struct address address, unsigned prefix)
{
    if (prefix < ADDRESS_BITS) {
        address.bytes[prefix / 8] &= (uint8_t)(0xff00 >> prefix % 8);
        memset(address.bytes + prefix / 8 + 1, 0, 15 - prefix / 8);
    }
    return address;
}

bool address_within(struct address address, struct address network, unsigned prefix)
{
    unsigned whole = prefix < ADDRESS_BITS ? prefix / 8 : sizeof(address.bytes);

    return memcmp(address.bytes, network.bytes, whole) == 0 &&
           (whole == sizeof(address.bytes) ||
            (address.bytes[whole] ^ network.bytes[whole]) >> (8 - prefix % 8) == 0);
}

struct address address_unwrapped(struct address address)
{
    /* "::" and "::1" look like compatible addresses, and are not. */
    if (address_within(address, (struct address){{0}}, 127))
        return address;
    for (size_t i = 0; i < ARRAY_LEN(wrappings); i++) {
        if (!address_within(address, wrappings[i].network, wrappings[i].prefix))
            continue;
        struct address inner = address_from_v4(address.bytes + wrappings[i].offset);
        for (size_t at = 12; at < 16; at++)
            inner.bytes[at] ^= wrappings[i].flip;
        return inner;
    }
    return address;
}

enum address_class address_classify(struct address address)
{
    address = address_unwrapped(address);
    if (address_slot(address) >= 0)
        return ADDRESS_IN_BOX;
    for (size_t i = 0; i < ARRAY_LEN(classes); i++)
        if (address_within(address, classes[i].network, classes[i].prefix))
            return classes[i].class;
    return ADDRESS_PUBLIC;
}

bool address_fence(size_t index, struct address *network, unsigned *prefix)
{
    const struct address whole[] = {any_v4, slots_v4, slots_v6};

    if (index < ARRAY_LEN(whole)) {
        *network = whole[index];
        *prefix = index == 0 ? ADDRESS_V4_PREFIX : ADDRESS_NAME_PREFIX;
        return true;
    }
    index -= ARRAY_LEN(whole);
    if (index < ARRAY_LEN(wrappings)) {
        *network = wrappings[index].network;
        *prefix = wrappings[index].prefix;
        return true;
    }
    index -= ARRAY_LEN(wrappings);
    for (size_t i = 0; i < ARRAY_LEN(classes); i++) {
        if (classes[i].class != ADDRESS_PRIVATE && index-- == 0) {
            *network = classes[i].network;
            *prefix = classes[i].prefix;
            return true;
        }
    }
    return false;
}

struct address address_of_slot(unsigned slot, int family)
{
    struct address address = family == AF_INET ? slots_v4 : slots_v6;

    address.bytes[14] = (uint8_t)(slot >> 8);
    address.bytes[15] = (uint8_t)slot;
    return address;
}

int address_slot(struct address address)
{
    if (!address_within(address, address_is_v4(address) ? slots_v4 : slots_v6, ADDRESS_NAME_PREFIX))
        return -1;
    return address.bytes[14] << 8 | address.bytes[15];
}

socklen_t address_to_socket(struct address address, uint16_t port, union socket_address *out)
{
    if (address_is_v4(address)) {
        out->v4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons(port)};
        memcpy(&out->v4.sin_addr, address.bytes + 12, 4);
        return sizeof(out->v4);
    }
    out->v6 = (struct sockaddr_in6){.sin6_family = AF_INET6, .sin6_port = htons(port)};
    memcpy(&out->v6.sin6_addr, address.bytes, 16);
    return sizeof(out->v6);
}

bool address_from_socket(const struct sockaddr *socket, struct address *address, uint16_t *port)
{
    union socket_address copy;

    if (socket->sa_family == AF_INET) {
        memcpy(&copy, socket, sizeof(copy.v4));
        *address = address_from_v4(&copy.v4.sin_addr);
    } else if (socket->sa_family == AF_INET6) {
        memcpy(&copy, socket, sizeof(copy.v6));
        memcpy(address->bytes, &copy.v6.sin6_addr, 16);
    } else {
        return false;
    }
    if (port)
        *port = ntohs(copy.v4.sin_port); /* at the same offset in both families */
    return true;
}
