/* SPDX-License-Identifier: MIT */
/*
 * What the shim and the guest's init say to each other. The guest connects to GUEST_LINK and gets
 * a guest_setup. From then on both send init_messages: INIT_SIGNAL one way; INIT_STOPPED and
 * INIT_ENDED the other.
 */
#pragma once

#include <stdint.h>

/* In the box. The guest sees at GUEST_ROOT only what the box has at GUEST_SHARED. */
#define GUEST_ROOT "/.tier"
#define GUEST_SHARED GUEST_ROOT "/guest"

#define GUEST_INIT "/agentjail-guest"
#define GUEST_PRELOAD "/agentjail-guest.so"
#define GUEST_PRELOAD_TTY "/agentjail-guest-tty.so"
#define GUEST_TTY_VARIABLE "AGENTJAIL_TTY"
/* For a further command the guest's program is run again, with the name of another link. */
#define GUEST_LINK "/link"
/* With this argument, and pairs of a target and a path, that program only makes symlinks. */
#define GUEST_SYMLINK "--symlink"

enum {
    GUEST_MAX_FILTERS = 2,
    GUEST_MAX_BYTES = 64 << 20,
};

/*
 * Its first descriptor is a file with the filters and then, each ending in NUL, the folder, the
 * arguments and the variables. One follows for each of the streams 0 to 2 that is no terminal.
 * A terminal is on the guest's own descriptor 0.
 */
struct guest_setup {
    uint64_t ignored_signals; /* bit N-1 for signal N */
    int64_t offsets[3];       /* of the streams that are files; otherwise -1 */
    uint32_t uid;
    uint32_t gid;
    uint32_t umask;
    uint32_t arguments;
    uint32_t variables;
    uint16_t filter_lengths[GUEST_MAX_FILTERS];
    uint8_t is_terminal[3];
    uint8_t has_terminal;
    uint8_t unused[4];
};
