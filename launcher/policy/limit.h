/* SPDX-License-Identifier: MIT */
/* Limits, and the amounts in which people write them: 90s, 1h30m, 512M, 1.5. */
#pragma once

#include <stdint.h>

#include "base/report.h"

enum limit_kind {
    LIMIT_TIMEOUT,  /* milliseconds */
    LIMIT_PIDS,     /* processes and threads */
    LIMIT_MEMORY,   /* bytes */
    LIMIT_CPUS,     /* thousandths of a processor */
    LIMIT_TMP_SIZE, /* bytes */
    LIMIT_KINDS,
};

struct limit {
    uint64_t amount;     /* zero for none */
    const char *written; /* as the user wrote it */
};

/* Parses an amount of that kind, or "none". The error starts with `name`. */
bool limit_parse(enum limit_kind kind, const char *name, const char *text, uint64_t *amount,
                 struct error *error);
