/* SPDX-License-Identifier: MIT */
/* Finds the files that make up a profile. */
#pragma once

#include "base/memory.h"

/*
 * Appends the files of the profile `name` in the order of reading: NAME.conf, the user's or else
 * the shipped one, then the machine's NAME.d/ and the user's. Dies if a folder cannot be listed.
 */
void profile_find(const char *name, strings *files);
