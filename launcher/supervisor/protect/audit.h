/* SPDX-License-Identifier: MIT */
/* Has the scanner find what the mounts could not prevent. The steps are in the order of a run. */
#pragma once

#include "plan/plan.h"
#include "proto/audit_proto.h"

/* Once the stubs are in place: starts the baseline, which is taken while the box is built. */
void audit_prepare(const struct plan *plan);
/* Before the command starts: waits for the baseline, or dies. */
void audit_start(void);
/* The box has ended: adds the findings. `gaps` has a gap_record for each protection. */
void audit_finish(const struct plan *plan, const struct text *gaps);

/* The audit of a folder that was shared for writing. It has a scanner of its own. */
struct share_audit;

/* Before the box gets the folder: takes the baseline. NULL on failure. */
struct share_audit *audit_share_start(const struct plan *share, struct error *error);
/* As audit_finish(), or for NULL `gaps` with no audit; and then frees it. */
void audit_share_finish(struct share_audit *audit, const struct text *gaps);
