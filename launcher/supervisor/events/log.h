/* SPDX-License-Identifier: MIT */
/* The run's log, in JSON Lines. Only the supervisor writes it, and callers use emit.h. */
#pragma once

#include "policy/policy.h"
#include "supervisor/events/event.h"
#include "supervisor/events/spool.h"

/* Chooses the run's id and opens its log; or dies. */
void log_open(const struct policy *policy);
const char *log_run(void);
const char *log_path(void);

struct log_layers {
    const char *tier;
    const char *seccomp;
    bool bpf;
    bool landlock;
};

/* The first line, without which the run dies, and the last. Both wait for a slow reader. */
void log_start(const struct policy *policy, struct log_layers layers);
void log_exit(int status, uint64_t lost_output);
/*
 * Notes why agentjail gives up, for the last line; `error` is NULL if it was printed elsewhere.
 * A run that fails before its first line gets the last one all the same.
 */
void log_note_failure(const struct policy *policy, const struct error *error);

/* Begins a JSON object with `time`, `run` and `event`. The caller owns it. */
struct text log_begin(const char *name);
/* Ends such an object, queues it as a line, and frees it. */
void log_end(struct text *line);
void log_add(const struct event *event);
/* While this is on, lines wait for the end of the loop's turn, so that one write takes them all. */
void log_gather(bool on);

/*
 * Queues an event that must be on record before something is allowed, and frees its fields. The
 * receipt says whether it was written. A line that a stalled reader has not begun is left out.
 */
void log_commit(struct event *event, struct receipt *receipt);
/* As that with no event: the receipt says whether the latest line was written. */
void log_sync(struct receipt *receipt);
