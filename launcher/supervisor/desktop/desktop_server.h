/* SPDX-License-Identifier: MIT */
/* Serves a box's stand-ins for xdg-open and the clipboard's tools; see proto/desktop_proto.h. */
#pragma once

#include "plan/plan.h"

/* Does nothing unless the plan has them; or dies. Call it once the terminal is relayed. */
void desktop_server_start(const struct plan *plan, int run_dir);
