/* SPDX-License-Identifier: MIT */
/* The kernel's Landlock calls. Each function dies on failure, unless it returns a bool. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The kernel's values, since its header on the build machine may be older than the kernel. */
enum {
    LANDLOCK_EXECUTE = 1 << 0,
    LANDLOCK_WRITE_FILE = 1 << 1,
    LANDLOCK_READ_FILE = 1 << 2,
    LANDLOCK_READ_FOLDER = 1 << 3,
    LANDLOCK_MAKE_AND_REMOVE = 0x1ff << 4,
    LANDLOCK_REFER = 1 << 13,
    LANDLOCK_TRUNCATE = 1 << 14,
    LANDLOCK_IOCTL_DEVICE = 1 << 15,
    LANDLOCK_CONNECT_UNIX = 1 << 16,

    LANDLOCK_SCOPE_SOCKETS = 1 << 0, /* abstract Unix sockets */
    LANDLOCK_SCOPE_SIGNALS = 1 << 1,
};

enum {
    /* The first version refuses every rename between folders, which git and npm cannot bear. */
    LANDLOCK_ABI_FILES = 2,
    LANDLOCK_ABI_SCOPES = 6, /* signals and abstract sockets */
};

struct landlock {
    int ruleset;
    uint64_t handled; /* the rights that are denied unless they are granted */
};

/* The kernel's version of Landlock; 0 if it has none, or has it turned off. */
int landlock_abi(void);
/* Every right on files that this kernel knows. */
uint64_t landlock_all_file_rights(void);

struct landlock landlock_create(uint64_t handled, uint64_t scopes);
/* Grants rights at and beneath what is open at `fd`. False, with errno, on failure. */
bool landlock_grant(const struct landlock *rules, int fd, uint64_t rights);
/* Restricts the calling process for good, and closes the ruleset. */
void landlock_enforce(struct landlock *rules);
