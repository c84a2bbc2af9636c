/* SPDX-License-Identifier: MIT */
/* Maps the one user and group of a user namespace that the caller has just made. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct user_ids {
    uid_t uid;
    gid_t gid;
};

/* The effective ids. Take them before the namespace is made, in which they are unmapped. */
struct user_ids user_map_own_ids(void);
/* The caller must be dumpable. False, with errno, on failure. */
bool user_map_write(struct user_ids inside, struct user_ids outside);
