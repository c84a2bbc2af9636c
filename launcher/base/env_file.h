/* SPDX-License-Identifier: MIT */
/* A file of NAME=VALUE lines, as docker, systemd and dotenv libraries have them. Pure. */
#pragma once

#include "base/report.h"

struct env_entry {
    unsigned number; /* of its first line */
    char *name;
    char *value; /* NULL for a name that stands alone */
};

typedef VEC(struct env_entry) env_entries;

/* Appends to `out`. On failure `*failed_line` is where, and `error` quotes no value. */
bool env_file_parse(const char *bytes, size_t length, env_entries *out, unsigned *failed_line,
                    struct error *error);
void env_file_free(env_entries *entries);
