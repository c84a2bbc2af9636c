/* SPDX-License-Identifier: MIT */
/* The records of the scanner's jobs on the files of a home. */
#pragma once

#include "proto/record.h"

enum {
    HOME_FILE_MAX_BYTES = 64 << 20,
};

/*
 * SCANNER_HOME_FILE examines a JSON file of a home. The request is a home_file, and the reply is a
 * home_file_verdict. The job fails if `defaults` is not a JSON object.
 */

struct home_file {
    struct text contents;
    const char *defaults; /* fields to add where they are missing, or NULL */
    struct text boxed;    /* without `defaults`: a box's copy, to merge with; or empty */
    struct text base;     /* what both once were; empty if that is unknown */
    /* If not NULL, the job only looks for these globs among the keys that differ from `base`. */
    const char *safety_keys;
    bool is_toml;
};

struct home_file_verdict {
    bool is_truncated;
    bool keeps_boxed;        /* the box's copy has every change already */
    struct text merged;      /* the new contents; empty if the file stays as it is */
    const char *changed_key; /* the glob that matched, or NULL */
};

extern const struct record_type home_file_record, home_file_verdict_record;
