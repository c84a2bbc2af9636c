/* SPDX-License-Identifier: MIT */
/*
 * Makes Chromium and Firefox trust the run's CA. They read neither the CA variables nor a bundle.
 */
#pragma once

#include "plan/plan.h"

/* For a run that inspects. Call it after the last bind mount. */
void browser_trust_plan(struct plan *plan);
