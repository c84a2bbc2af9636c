/* SPDX-License-Identifier: MIT */
/*
 * Makes and verifies the statement of a run. Any argument that names a file or a run may be NULL.
 */
#pragma once

#include <jansson.h>

#include "base/report.h"

/* What is known of a statement that matches its log. The strings last as long as the process. */
struct attest_result {
    const char *run;    /* NULL if the statement covers every run in the log */
    const char *log;    /* its path */
    const char *signer; /* the key's fingerprint; NULL if it is not signed */
    size_t runs_in_log;
    bool complete;
};

/* The statement of `run`, or of the file `log`, signed with `key`; or dies. The caller owns it. */
json_t *attest_make(const char *run, const char *log, const char *key);
/* False if the statement at `path` does not match `log` or `key`. Dies if it is unreadable. */
bool attest_verify(const char *path, const char *log, const char *key, struct attest_result *result,
                   struct error *error);
