/* SPDX-License-Identifier: MIT */
/*
 * Between the stand-ins for xdg-open and the clipboard's tools, and the supervisor. A connection
 * carries one request: its kind, an address for DESKTOP_OPEN, and a NUL. The reply is one byte of
 * status, and then the image or a message, up to the end of the stream.
 */
#pragma once

/* In the box's run folder. */
#define DESKTOP_SOCKET_NAME "desktop.sock"
#define DESKTOP_PROGRAMS "desktop"

#define DESKTOP_IMAGE_TYPE "image/png"

enum {
    DESKTOP_MAX_URL = 8000,
    DESKTOP_MAX_IMAGE = 32 << 20,
};

enum desktop_request {
    DESKTOP_OPEN = 'o',
    DESKTOP_HAS_IMAGE = 'h',
    DESKTOP_TAKE_IMAGE = 't',
};

enum desktop_status {
    DESKTOP_DONE = 'y',
    DESKTOP_FAILED = 'n',
};
