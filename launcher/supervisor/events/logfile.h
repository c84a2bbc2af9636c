/* SPDX-License-Identifier: MIT */
/* Opening and appending to a log whose path an earlier box may have tampered with. */
#pragma once

#include "base/text.h"
#include "policy/policy.h"
#include "supervisor/events/spool.h"

struct logfile {
    int fd;
    bool stream; /* a pipe, socket or device, whose reader may stall */
    struct spool spool;
};

/* Creates a new log in one of agentjail's own folders. */
bool logfile_create(struct logfile *file, const char *path, struct error *error);
/* Opens the log that the policy names. */
bool logfile_open(struct logfile *file, const struct policy *policy, struct error *error);
/* Queues whole lines. False if they were lost instead; the spool counts those. */
bool logfile_append(struct logfile *file, const char *bytes, size_t length);
/* As that, through spool_commit(). */
void logfile_commit(struct logfile *file, const char *bytes, size_t length,
                    struct receipt *receipt);
