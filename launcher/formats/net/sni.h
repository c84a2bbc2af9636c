/* SPDX-License-Identifier: MIT */
/* The server name in a TLS ClientHello. A pure function. */
#pragma once

#include "base/hostname.h"

enum {
    SNI_LIMIT = 32768, /* with the headers of its records */
};

enum sni_result {
    SNI_INCOMPLETE, /* never for SNI_LIMIT bytes or more */
    SNI_MALFORMED,
    SNI_NAMED,    /* exactly one host name, given normalised */
    SNI_NAMELESS, /* no server name */
    SNI_MISNAMED, /* several names, or one that is no host name; the first is given escaped */
};

/* Reads the first bytes of a connection. Bytes after the hello's last record are ignored. */
enum sni_result sni_parse(const void *bytes, size_t length, char name[HOSTNAME_SIZE]);
