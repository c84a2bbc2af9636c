/* The server name in a TLS ClientHello. A pure function. */
#pragma once

#include "base/hostname.h"

enum {
    HELLO_LIMIT = 32768, /* with the headers of its records */
};

enum hello_result {
    HELLO_INCOMPLETE, /* never for HELLO_LIMIT bytes or more */
    HELLO_MALFORMED,
    HELLO_NAMED,    /* exactly one host name, given normalised */
    HELLO_NAMELESS, /* no server name */
    HELLO_MISNAMED, /* several names, or one that is no host name; the first is given escaped */
};

/* Reads the first bytes of a connection. Bytes after the hello's last record are ignored. */
enum hello_result hello_parse(const void *bytes, size_t length, char name[HOSTNAME_SIZE]);
