/* SPDX-License-Identifier: MIT */
/* --push over HTTP: keeps each remote's credential to git's own requests, and checks each push. */
#pragma once

#include "plan/plan.h"

/* Call it before inspect_prepare(), and before any other module adds a filter's chooser. */
void push_http_prepare(const struct plan *plan);
