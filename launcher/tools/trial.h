/* SPDX-License-Identifier: MIT */
/*
 * Finds out what this machine can enforce. Each trial starts a real box that needs one feature, so
 * its outcome is what a run would meet, and its fix is the one that the run would print.
 */
#pragma once

#include "base/report.h"

/* If this trial alone has failed, a box starts with --proc host. */
#define TRIAL_PROC "proc"

enum trial_outcome {
    TRIAL_OK,
    TRIAL_MISSING, /* boxes start without the feature */
    TRIAL_FAILED,  /* no box can start */
    TRIAL_UNTRIED,
};

struct trial {
    const char *name;
    const char *gives; /* what the feature is for */
    enum trial_outcome outcome;
    struct error error; /* either field may have several lines */
};

typedef VEC(struct trial) trials;

/* Runs every trial in a scratch folder, which it removes; or dies. The caller owns the list. */
trials trial_run_all(void);
