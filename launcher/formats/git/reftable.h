/* SPDX-License-Identifier: MIT */
/* git's reftable files. Both functions are pure. */
#pragma once

#include "base/reader.h"
#include "base/text.h"

/* A ref, or an entry of its reflog. */
struct reftable_record {
    bool is_log;
    uint8_t type;      /* 0 deletes the record of the same key in an older table */
    struct text key;   /* the ref's name; for a log, NUL and the inverted update index follow */
    struct text value; /* as it is stored, without a ref's update index */
};

struct reftable_header {
    size_t id_size; /* 20 for SHA-1 and 32 for SHA-256 */
    uint64_t first; /* update indexes */
    uint64_t last;
};

typedef VEC(struct reftable_record) reftable_records;

enum {
    REFTABLE_SYMREF = 3,
};

/* Appends a table's records, and takes their bytes from `budget`. False if either goes wrong. */
bool reftable_parse(const struct text *table, struct reftable_header *header,
                    reftable_records *records, size_t *budget);
/* Writes a table. It sorts the records, whose keys must differ. False if one is too large. */
bool reftable_write(struct text *out, struct reftable_header header, reftable_records *records);

/* A ref's value as a file of its own would hold it, less the newline. The caller owns it. */
char *reftable_ref_text(const struct reftable_record *record, size_t id_size);
uint64_t reftable_log_index(const struct reftable_record *record);
