/* SPDX-License-Identifier: MIT */
#include "tiers/process/listener_scan.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/address.h"
#include "base/file.h"
#include "host/host.h"

enum {
    /* Listeners come first in a table, and this is room for some hundreds. */
    MAX_TABLE_BYTES = 64 << 10,
    MAX_COUNTS_BYTES = 4096,
    /* A listener may take the place of another socket between two calls. */
    MAX_REUSES = 10,
    WORD_DIGITS = 8,
};

/* The kernel prints an address as numbers of 32 bits, each as it lies in memory. */
static bool is_local(const char *digits, size_t length)
{
    uint32_t words[4] = {0};
    size_t count = length / WORD_DIGITS;
    struct address address;

    for (size_t i = 0; i < count && i < ARRAY_LEN(words); i++) {
        autofree char *word = xstrndup(digits + i * WORD_DIGITS, WORD_DIGITS);
        words[i] = (uint32_t)strtoul(word, NULL, 16);
    }
    if (!(words[0] | words[1] | words[2] | words[3]))
        return true;
    memcpy(&address, words, sizeof(address));
    address = count == 1 ? address_from_v4(words) : address;
    return address_equal(address, address_from_v4("\x7f\0\0\1")) ||
           address_equal(address, (struct address){{[15] = 1}});
}

/* A row begins "NUMBER: ADDRESS:PORT ADDRESS:PORT STATE ". */
static void take_row(char *row, ports *found)
{
    char *rest;
    const char *number = strtok_r(row, " ", &rest);
    const char *local = number ? strtok_r(NULL, " ", &rest) : NULL;
    const char *remote = local ? strtok_r(NULL, " ", &rest) : NULL;
    const char *state = remote ? strtok_r(NULL, " ", &rest) : NULL;
    const char *colon = state ? strchr(local, ':') : NULL;

    if (!colon || strtoul(state, NULL, 16) != TCP_LISTEN ||
        !is_local(local, (size_t)(colon - local)))
        return;
    uint16_t port = (uint16_t)strtoul(colon + 1, NULL, 16);
    ports_add(found, (struct port_range){port, port});
}

static void read_table(int folder, const char *name, ports *found)
{
    autoclose int table = file_open_exact(folder, name, O_RDONLY, 0);
    autotext struct text rows = {0};

    if (table >= 0)
        file_read_fd(table, MAX_TABLE_BYTES, &rows);
    for (char *rest = rows.data, *row; (row = strsep(&rest, "\n"));)
        take_row(row, found);
}

static unsigned long count_sockets(int folder, const char *name)
{
    autotext struct text counts = {0};

    file_read_exact(folder, name, MAX_COUNTS_BYTES, &counts);
    const char *row = strstr(text_string(&counts), "TCP");
    const char *field = row ? strstr(row, "inuse") : NULL;
    return field ? strtoul(field + strlen("inuse"), NULL, 10) : 0;
}

/* To write a table the kernel walks the sockets of the whole machine, which takes milliseconds. */
void listener_scan(pid_t process, ports *found)
{
    static ports known;
    static unsigned long known_sockets;
    static unsigned reuses_left;
    autofree char *path = xasprintf("/proc/%d/net", process);
    autoclose int folder = host_open(path, O_PATH | O_DIRECTORY, HOST_ANY);

    if (folder < 0)
        return;
    unsigned long sockets = count_sockets(folder, "sockstat") + count_sockets(folder, "sockstat6");
    if (sockets != known_sockets || reuses_left-- == 0) {
        known_sockets = sockets;
        reuses_left = MAX_REUSES;
        ports_free(&known);
        read_table(folder, "tcp", &known);
        read_table(folder, "tcp6", &known);
    }
    vec_each (range, &known)
        ports_add(found, *range);
}
