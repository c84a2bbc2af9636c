/* SPDX-License-Identifier: MIT */
/* Reads a run's log in constant memory, past any damage, and while it is being written. */
#pragma once

#include "base/report.h"
#include "tools/log/log_entry.h"

/* The caller zeroes it, sets fields of the first group, opens it, and reads the second group. */
struct log_reader {
    const char *path;
    const char *run; /* NULL for every run in the file */
    bool follow;
    void (*before_wait)(void);
    /* Gets the run's bytes: all but the lines of other runs that share the file. */
    void (*on_bytes)(const char *bytes, size_t length);

    struct entry entry;
    const char *line; /* the entry as it was written, without its line break */
    size_t length;
    uint64_t entries;
    bool ended; /* the run's exit has been read */

    int fd;
    bool exclusive;
    bool at_end;
    struct text buffer;
    size_t start;
    uint64_t line_number;
    uint64_t damaged;
    uint64_t first_damaged;
};

/* Fills in `path` and `run` for a subcommand's RUN, which may also be a log's path; or dies. */
void log_reader_choose(struct log_reader *reader, const char *wanted);
/* The first dies on failure. */
void log_reader_open(struct log_reader *reader);
bool log_reader_try_open(struct log_reader *reader, struct error *error);
/* Moves on to the run's next entry; false at the end. */
bool log_reader_next(struct log_reader *reader);
/* Tells the user what could not be read, and whether the run's end is missing. */
void log_reader_warn(const struct log_reader *reader);
void log_reader_close(struct log_reader *reader);
