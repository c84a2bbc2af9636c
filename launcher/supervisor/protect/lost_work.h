/* SPDX-License-Identifier: MIT */
/* Reports work that the box put where the host does not have it, such as beside the workspace. */
#pragma once

#include "supervisor/box/box.h"

void lost_work_prepare(const struct plan *plan);
/* Once the root is built and the home is filled. */
void lost_work_start(const struct box_fds *box_fds);
/* The box has ended. */
void lost_work_finish(void);
