/* A host name as the box gave it, in the form that a wire message can carry. */
#pragma once

#include "base/hostname.h"

/* Writes the normalised name and returns true; or, if it is no host name, as claim_escape(). */
bool claim_normalize(const void *bytes, size_t length, char out[HOSTNAME_SIZE]);
/* Writes as much as fits, with spaces, backslashes and all but printable ASCII as \xNN. */
void claim_escape(const void *bytes, size_t length, char out[HOSTNAME_SIZE]);
