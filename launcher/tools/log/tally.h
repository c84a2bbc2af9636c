/* SPDX-License-Identifier: MIT */
/* What any number of logs add up to. Each list is capped, so the memory is too. */
#pragma once

#include "base/table.h"
#include "tools/log/log_entry.h"

enum tally_kind {
    TALLY_DESTINATIONS,
    TALLY_REFUSALS,
    TALLY_UNENFORCED,
    TALLY_SECRETS,
    TALLY_PUSHES,
    TALLY_FILES,
    TALLY_FAILURES,
    TALLY_KINDS,
};

/* A box may have chosen either string. */
struct tally_row {
    char *subject;
    char *detail;
    uint64_t count;
    uint64_t bytes_out; /* these two are for destinations */
    uint64_t bytes_in;
};

struct tally_list {
    VEC(struct tally_row *) rows;
    struct table by_key;
    uint64_t unlisted; /* events that came when the list was full */
};

/* Empty when zeroed. It lasts as long as the process. */
struct tally {
    uint64_t logs;
    uint64_t skipped_logs;
    uint64_t skipped_lines;
    uint64_t started;
    uint64_t audited;
    uint64_t succeeded;
    uint64_t failed;
    uint64_t never_started;
    struct tally_list lists[TALLY_KINDS];
};

void tally_add(struct tally *tally, const struct entry *entry);
/* Puts the commonest rows first. */
void tally_sort(struct tally *tally);
uint64_t tally_runs(const struct tally *tally);
/* The runs that have a start and no exit. */
uint64_t tally_unfinished(const struct tally *tally);
