/* SPDX-License-Identifier: MIT */
/* Replaces a git config as git does, under NAME.lock, so that it is always whole. */
#pragma once

#include "base/text.h"

/*
 * Writes `contents` to `name` if it still holds `expected`, which may be NULL for anything. False,
 * with errno: EEXIST if git has the lock, ESTALE if the file has changed. A rename would drop the
 * mounts that running boxes have on the file, so with `keep_inode` a small file gets one write
 * instead. The caller must keep other agentjail processes away from the file.
 */
bool config_replace(int folder, const char *name, const struct text *expected,
                    const struct text *contents, bool keep_inode);
/* Removes what a killed config_replace() left. */
void config_replace_tidy(int folder, const char *name);
