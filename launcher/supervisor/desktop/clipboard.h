/* SPDX-License-Identifier: MIT */
/* The host's clipboard, from which each Ctrl-V lets a box take one image. */
#pragma once

#include "base/report.h"
#include "base/text.h"

/* The user has pressed the key. The permission ends after a few seconds. It never waits. */
void clipboard_permit(void);
/*
 * The PNG image that the permission is for, or NULL. The first call reads the clipboard and waits
 * for that, as loop_await() does.
 */
const struct text *clipboard_peek(struct error *error);
/* After a peek: logs the read, moves the image to the caller, and ends the permission. */
struct text clipboard_take(void);
