/* SPDX-License-Identifier: MIT */
/* Checks an address that a box wants opened in the user's browser. Pure. */
#pragma once

#include <stdint.h>

#include "base/hostname.h"
#include "base/report.h"

struct web_address {
    char host[HOSTNAME_SIZE]; /* in lower case; an IPv6 address has no brackets */
    uint16_t port;
    bool is_local;     /* the host is the loopback */
    uint16_t callback; /* the loopback's port to which the page will send the browser, or 0 */
};

/* Accepts only http and https, spelled so that every browser finds the same host. */
bool web_address_parse(const char *url, struct web_address *address, struct error *error);
