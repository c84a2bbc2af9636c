/* The audit's output: records of a path and a reason, each ended by a NUL. */
#pragma once

#include "base/memory.h"

/* Sets the descriptor that the records go to. */
void audit_note_to(int out);
/* Writes one record at once, so that it survives an audit that is cut short. */
void audit_note(const char *path, const char *format, ...) PRINTF_LIKE(2, 3);
