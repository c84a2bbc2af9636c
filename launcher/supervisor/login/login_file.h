/* SPDX-License-Identifier: MIT */
/*
 * Reads, locks and writes login files, and has the scanner parse them. Every text here may hold a
 * token, and is wiped when it is freed.
 */
#pragma once

#include "host/scan.h"
#include "proto/login_proto.h"

/* What the user is told of a login. */
#define LOGIN_FIRST "was signed in by the box; is the account yours?"
#define LOGIN_AWAITS "the sign-in waits for your consent; run `agentjail sign-in` outside the box"
#define LOGIN_GONE "you are signed out; sign in again"
#define LOGIN_PINNED \
    "was kept in the box, as it can load code or redirect a key; if you meant it, sign in outside"

enum {
    LOGIN_LOCK_MS = 2000, /* how long the supervisor itself waits for login_file_lock() */
};

/* The real file or the box's, as it was read. */
struct login_file {
    struct text contents; /* empty if it is missing or unreadable */
    uint64_t digest;      /* 0 if it is missing */
    bool missing;
    bool unreadable;
    bool has_writer;
};

#define autologin __attribute__((cleanup(login_file_free)))

void login_file_free(struct login_file *file);
/* `real` is canonical. */
struct login_file login_file_read_real(const char *real);
struct login_file login_file_read_boxed(int home, const char *file);
/* Both follow no symlink in the home. The second acts as the box's user. */
bool login_file_remove(int home, const char *file);
void login_file_remove_boxed(int home, const char *file);

/*
 * Opens the real file's folder, making it if need be, and locks it against every other agentjail
 * until it is closed. -1, with errno, on failure.
 */
int login_file_lock(const char *real, unsigned milliseconds);
/*
 * Replaces the real file in that `folder`, and flushes it to the disk. It fails with EAGAIN unless
 * the file still has the digest `expected`.
 */
bool login_file_write(int folder, const char *real, uint64_t expected, const struct text *contents);

/* Runs a job, and waits. The reply is for scan_reply(). */
bool login_file_scan(struct scan *scan, enum scanner_job_type type, const struct text *request);
/*
 * Runs a task under a login's `rules`. `result`, and the records in `rest`, last until the
 * scanner's next job. On failure `scan` has the error.
 */
bool login_file_ask(struct scan *scan, const struct text *rules, struct login_task task,
                    struct login_result *result, struct reader *rest);
uint64_t login_file_digest(const char *token);
