/* Keeps a profile's login files in step between the real home and the private one. */
#pragma once

#include "supervisor/box/box.h"

/* After home_fill(), before the command starts. */
void login_start(const struct plan *plan, const struct box_fds *box_fds);
/* The box has ended: a last pass. */
void login_finish(void);
