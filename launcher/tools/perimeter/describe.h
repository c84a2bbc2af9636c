/* SPDX-License-Identifier: MIT */
/* Describes a plan and its policy as facts, and marks the risky ones. */
#pragma once

#include "tools/perimeter/perimeter.h"

/* Fills a zeroed `perimeter`. */
void describe_plan(const struct plan *plan, struct perimeter *perimeter);
