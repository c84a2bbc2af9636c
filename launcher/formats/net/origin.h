/* SPDX-License-Identifier: MIT */
/* Whether an HTTP request is meant for the server that was dialled. Pure functions. */
#pragma once

#include "base/address.h"
#include "base/hostname.h"
#include "formats/net/http.h"

struct origin {
    const char *name; /* normalised; empty if the address was dialled for itself */
    struct address address;
    uint16_t port;
};

/* The name that clients know the origin by: its own, "localhost" for loopback, or else empty. */
const char *origin_host(const struct origin *origin);
/*
 * True if there is exactly one Host, and both it and an absolute target name `origin`. Otherwise
 * `named_host` gets what was named instead, printable, or is left empty.
 */
bool origin_matches(const struct origin *origin, const struct http_head *request,
                    char named_host[HOSTNAME_SIZE]);
