/* SPDX-License-Identifier: MIT */
/* Desktop notifications, through notify-send where there is one. */
#pragma once

#include <stdbool.h>

/*
 * Does nothing within three seconds of the last notification. `body` must hold no markup. False if
 * there is no notify-send.
 */
bool desktop_notify(const char *title, const char *body);
