/* SPDX-License-Identifier: MIT */
/* The machine's own policy: its folder, and the keys that it locks. */
#pragma once

#include "policy/policy.h"

/* The folder, or NULL if this machine has none. */
const char *machine_folder(void);
/*
 * Whether a profile or a preset at `path` is the machine's or a shipped one, and so not a user's.
 */
bool machine_owns(const char *path);
/* Fails unless the line, which only the machine's policy may have, comes from there. */
bool machine_check_layer(const struct line *line, struct error *error);

/* Only checks a "lock" line. They must hold before any line is applied, so they are read first. */
value_parser machine_check_lock;
/* Records the locks among the machine's lines. */
void machine_read_locks(struct policy *policy, const lines *own);
/* The lock on `key`, or on a key whose work it can do; or NULL. */
const struct lock *machine_lock_on(const struct policy *policy, const char *key);
/* Whether something other than the machine's policy may set `key`. */
bool machine_permits(const struct policy *policy, const char *key, struct error *error);
