/* SPDX-License-Identifier: MIT */
/* Finds the workspaces for which agentjail keeps something. */
#pragma once

#include "base/memory.h"

/* Each path for which places_workspace_state() exists, sorted. The caller owns them. */
strings workspace_states_list(void);
