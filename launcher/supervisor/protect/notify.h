/* SPDX-License-Identifier: MIT */
/* Directory notification. It does not say what changed, so a listener looks for itself. */
#pragma once

#include <stdbool.h>

typedef void notify_listener(void);

/* Adds a listener. The loop calls every listener for each change, and sometimes for none. */
void notify_start(notify_listener *changed);
/*
 * Watches for entries that appear or disappear in the nearest folder above `path` that exists.
 * True if that folder was not watched before.
 */
bool notify_above(const char *path);
/*
 * Watches that folder for one change, which may also be a write to a file in it. It follows no
 * symlink from `dir`, and replaces the watch in `*fd`. If it returns false, the caller must poll.
 */
bool notify_once(int *fd, int dir, const char *path);
