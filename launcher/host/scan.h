/* SPDX-License-Identifier: MIT */
/*
 * Gives jobs to agentjail-scanner, the confined process that reads what a box may have written.
 * The scanner is not trusted: its time and its reply are bounded, and record_take() checks each
 * record. A scanner whose job has failed is gone, and its next job starts a new one.
 */
#pragma once

#include <sys/types.h>

#include "base/report.h"
#include "proto/fdpass.h"
#include "proto/scanner_proto.h"

struct scan_job {
    enum scanner_job_type type;
    const struct text *request; /* records, or NULL */
    /* They stay the caller's. A scanner can only ever open what lies beneath its first job's. */
    struct fdpass_fds fds;
    unsigned limit_ms;  /* time for which agentjail is suspended does not count */
    size_t limit_bytes; /* of the reply */
    /* Asked now and then with the loop_now() of the job's start. It may be NULL. */
    bool (*is_interrupted)(uint64_t began);
    /* Answers ASK_ADMIT and ASK_MAY_NAME with a new string, or NULL for no. It may be NULL. */
    char *(*answer)(const struct scanner_question *question);
};

/* Zeroed, it has no process yet. */
struct scan {
    const char
        *mode;    /* SCANNER_AS_OWNER, SCANNER_EVERYWHERE or NULL; set it before the first job */
    bool failed;  /* the last job did, for the reason in `error` */
    bool refused; /* the reason is the job's own, and not a crash or a limit */
    struct error error;

    /* The module's own. */
    pid_t process;
    int socket;
    bool busy;
    struct scan_job job;
    struct text request;
    size_t sent;
    struct text reply;
    size_t whole; /* how much of the reply is complete records */
    unsigned questions;
    uint64_t began, last_poll, waited;
};

#define autoscan __attribute__((cleanup(scan_close)))

/* Starts the process ahead of its first job, so that it loads meanwhile. A failure shows later. */
void scan_spawn(struct scan *scan);
/* Hands over a job without waiting. Questions are answered only from the next scan_poll() on. */
void scan_begin(struct scan *scan, const struct scan_job *job);
/* Moves what can be moved without waiting. True once the job has ended, well or not. */
bool scan_poll(struct scan *scan);
/* Waits for the job to end, serving what is urgent in the loop. False if it failed. */
bool scan_wait(struct scan *scan);
/* scan_begin() and scan_wait(). */
bool scan_run(struct scan *scan, const struct scan_job *job);
/* The records that arrived before the scanner_end, even if the job then failed. They last until the
 * next job. */
struct reader scan_reply(const struct scan *scan);
/* Ends the process, and wipes and frees the request and the reply. */
void scan_close(struct scan *scan);
