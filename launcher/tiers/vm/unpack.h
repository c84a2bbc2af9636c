/* SPDX-License-Identifier: MIT */
/* Decompresses a kernel or a module with the system's own programs. */
#pragma once

#include "base/report.h"
#include "base/text.h"

enum {
    UNPACK_MAX_BYTES = 512 << 20,
};

enum unpack_result {
    UNPACK_DONE,
    UNPACK_UNABLE, /* the format is unknown, or its program is missing */
    UNPACK_FAILED,
};

/* Appends the result to `out`, or sets `error`. */
enum unpack_result unpack(const char *bytes, size_t length, struct text *out, struct error *error);
