/* SPDX-License-Identifier: MIT */
/*
 * What the box's stand-in for ssh and the relay say to each other, over a stream socket. The client
 * sends a wire_request, and after WIRE_STARTED its input as it is. The relay sends frames.
 */
#pragma once

#include <stdint.h>

struct wire_request {
    char destination[512]; /* [USER@]HOST */
    char command[2048];
    uint16_t port;     /* 0 for the default */
    uint16_t version2; /* git asks for that version of its protocol */
};

enum wire_kind {
    WIRE_STARTED,
    WIRE_DIRECT, /* run the box's own ssh instead */
    WIRE_OUTPUT,
    WIRE_ERRORS,
    WIRE_EXIT, /* one byte: the status */
};

/* `length` bytes follow it. */
struct wire_frame {
    uint16_t kind;
    uint16_t length;
};

enum {
    WIRE_MAX_CONTENT = UINT16_MAX,
    WIRE_FAILED = 255, /* ssh's status for a failure of its own */
};
