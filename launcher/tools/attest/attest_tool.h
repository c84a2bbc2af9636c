/* SPDX-License-Identifier: MIT */
/* Runs the standard programs that attest uses, so that a start loads no library for it. */
#pragma once

#include "base/text.h"

/*
 * Runs ssh-keygen with `argv` and with `input` on stdin, or dies. An argument such as /dev/fd/63
 * is passed on with its descriptor. `said` gets the output, or the errors if it returns false.
 */
bool tool_run_keygen(const char **argv, const char *input, struct text *said);

/* These take one SHA-256 at a time through sha256sum, or die. The caller owns the hex digits. */
void tool_digest_start(void);
void tool_digest_add(const char *bytes, size_t length);
char *tool_digest_finish(void);
