/* SPDX-License-Identifier: MIT */
/* Converts a host name that the box sent to printable text for a message to the supervisor. */
#pragma once

#include "base/hostname.h"

/* Writes the normalised name and returns true; or, if it is no host name, as name_escape(). */
bool name_normalize(const void *bytes, size_t length, char out[HOSTNAME_SIZE]);
/* Writes as much as fits, with spaces, backslashes and all but printable ASCII as \xNN. */
void name_escape(const void *bytes, size_t length, char out[HOSTNAME_SIZE]);
