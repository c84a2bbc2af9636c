/* The run's log, in JSON Lines. Only the supervisor writes it. */
#pragma once

#include "base/text.h"
#include "policy/policy.h"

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

/* The first line, without which the run dies, and the last, which waits for a slow reader. */
void log_start(const struct policy *policy, struct log_layers layers);
void log_exit(int status, uint64_t lost_output);

/* Any other line: begin it, add fields, and end it, which queues and frees it. */
struct text log_begin(const char *event);
void log_string(struct text *line, const char *key, const char *value); /* NULL is null */
void log_number(struct text *line, const char *key, uint64_t value);
void log_flag(struct text *line, const char *key, bool value);
void log_end(struct text *line);
/* Ends a line that must be on record before something is allowed. False if it was not written. */
bool log_commit(struct text *line);
