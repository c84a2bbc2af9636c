/* SPDX-License-Identifier: MIT */
#include "supervisor/egress/listening.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/address.h"
#include "base/loop.h"
#include "base/ports.h"
#include "host/host.h"
#include "supervisor/box/box.h"

enum {
    FRESH_MS = 250,
    MOST_LINES = 8192,
    LONGEST_LINE = 256,
    WORD_DIGITS = 8,
};

struct listing {
    ports open;
    uint64_t expires;
};

/* The kernel prints an address as 32-bit words in the machine's byte order. */
static bool is_local(const char *digits)
{
    uint32_t words[4] = {0};
    size_t count = strlen(digits) / WORD_DIGITS;
    struct address address;

    for (size_t i = 0; i < count; i++) {
        char word[WORD_DIGITS + 1] = "";

        memcpy(word, digits + i * WORD_DIGITS, WORD_DIGITS);
        words[i] = (uint32_t)strtoul(word, NULL, 16);
    }
    memcpy(address.bytes, words, sizeof(words));
    struct address_text text = address_format(count == 1 ? address_from_v4(words) : address);
    return !digits[strspn(digits, "0")] || string_equal(text.text, "127.0.0.1") ||
           string_equal(text.text, "::1");
}

/* After its heading, the table has the listeners first. */
static void read_table(const char *process, const char *table, ports *open)
{
    autofree char *path = xasprintf("/proc/%s/net/%s", process, table);
    autoclose int fd = host_open(path, O_RDONLY, HOST_ANY);
    FILE *file = fd < 0 ? NULL : fdopen(fd, "r");
    char line[LONGEST_LINE], address[33], port[5], state[3];

    if (!file)
        return;
    take_fd(&fd);
    for (size_t i = 0; i < MOST_LINES && fgets(line, sizeof(line), file); i++) {
        if (sscanf(line, "%*s %32[0-9A-F]:%4s %*s %2s", address, port, state) != 3)
            continue;
        if (!string_equal(state, "0A"))
            break;
        uint16_t number = (uint16_t)strtoul(port, NULL, 16);
        if (is_local(address))
            ports_add(open, (struct port_range){number, number});
    }
    fclose(file);
}

static const ports *open_ports(struct listing *listing, const char *process)
{
    if (loop_now() >= listing->expires) {
        ports_free(&listing->open);
        listing->open = (ports){0};
        read_table(process, "tcp", &listing->open);
        read_table(process, "tcp6", &listing->open);
        listing->expires = loop_now() + FRESH_MS;
    }
    return &listing->open;
}

const ports *listening_host_ports(void)
{
    static struct listing host;

    return open_ports(&host, "self");
}

bool listening_on_host(uint16_t port)
{
    return ports_contain(listening_host_ports(), port);
}

bool listening_in_box(uint16_t port)
{
    static struct listing box;
    autofree char *init = xasprintf("%d", box_init());

    return ports_contain(open_ports(&box, init), port);
}
