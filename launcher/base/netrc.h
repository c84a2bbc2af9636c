/* SPDX-License-Identifier: MIT */
/* The user's ~/.netrc. Pure. */
#pragma once

#include "base/settings.h"

/* Appends "HOST login" and "HOST password" for each machine, or "*". It cuts up `text`. */
void netrc_parse(char *text, settings *list);
