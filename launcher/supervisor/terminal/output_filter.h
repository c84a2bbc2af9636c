/* SPDX-License-Identifier: MIT */
/*
 * --terminal filter: keeps a box's output from reading the clipboard, transferring files, or
 * driving the terminal. Text passes at once. A sequence passes whole or not at all, so the terminal
 * is never left inside one.
 */
#pragma once

#include "base/text.h"
#include "supervisor/terminal/sequence_rules.h"

enum {
    OUTPUT_FILTER_LONGEST_CONTROL = 1024,
    OUTPUT_FILTER_LONGEST_STRING = 32 << 20, /* an image */
    OUTPUT_FILTER_SAMPLE = 24,
};

/* Zeroed for a new stream. */
struct output_filter {
    /* The first sequence that was dropped and is worth a report, and how it began. */
    enum sequence_verdict refused;
    char sample[OUTPUT_FILTER_SAMPLE];

    /* The rest is private. */
    int state;
    struct text body; /* of the unfinished sequence */
    bool overlong;
    bool wrapped; /* this stream is the content of tmux's passthrough */
    struct {
        unsigned char lead, missing, count;
        unsigned char rest[3];
    } character;
};

/* Adds to `out` what may pass. The result does not depend on how the stream is cut up. */
void output_filter_run(struct output_filter *filter, const char *bytes, size_t length,
                       struct text *out);
/* Reports what was refused, if anything was, and frees the filter's memory. */
void output_filter_finish(struct output_filter *filter);
