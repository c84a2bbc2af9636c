/* SPDX-License-Identifier: MIT */
/* Finds the run that a subcommand means by RUN. The results last as long as the process. */
#pragma once

#include <stdint.h>

#include "base/memory.h"

struct run_record {
    const char *id;
    const char *workspace; /* NULL if it is not known */
    const char *log;       /* NULL if --log named a pipe or a device */
    uint64_t started;      /* milliseconds since 1970 */
};

typedef VEC(struct run_record) run_records;

/*
 * Drops root, and returns the canonical path of the folder that --workspace names, even if that
 * has been deleted. For NULL it returns the usual workspace.
 */
const char *runs_workspace(const char *named);
/* The run with this id or unique prefix; for NULL, the workspace's newest; or dies. */
const struct run_record *runs_choose(const char *wanted, const char *workspace);
/*
 * The same choice among the caller's own candidates, whose `log` is not read. `noun` is what a
 * message calls one ("running box"), and `fix` is advice for when none fits, or NULL.
 */
const struct run_record *runs_pick(const run_records *candidates, const char *wanted,
                                   const char *workspace, const char *noun, const char *fix);
/* The runs on record whose ids start with `prefix`, oldest first. */
run_records runs_list(const char *prefix);
void runs_sort(run_records *runs);

struct time_text {
    char utc[32];                       /* for JSON */
    char date[16], clock[16], zone[16]; /* local */
};

/* Formats milliseconds since 1970. */
struct time_text runs_format_time(uint64_t time);
/* Milliseconds since 1970 for a time as the log writes it; 0 for anything else. */
uint64_t runs_parse_time(const char *stamp);
