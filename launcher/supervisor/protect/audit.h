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
