/* Opening and appending to a log whose path an earlier box may have tampered with. */
#pragma once

#include "base/text.h"
#include "policy/policy.h"

struct logfile {
    int fd;
    bool stream;  /* a pipe, socket or device, whose reader may stall */
    bool stalled; /* the last wait for that reader ran out */
    bool torn;    /* the file ends inside a line */
};

/* Creates a new log in one of agentjail's own folders. */
bool logfile_create(struct logfile *file, const char *path, struct error *error);
/* Opens the log that the policy names. */
bool logfile_open(struct logfile *file, const struct policy *policy, struct error *error);
/* Appends whole lines, with a bounded wait. False, with errno, if they were not all written. */
bool logfile_append(struct logfile *file, const char *bytes, size_t length);
