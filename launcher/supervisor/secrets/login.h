/* Keeps a profile's login files in step between the real home and the private one. */
#pragma once

#include "plan/plan.h"

/* Whether the box will get a login. If one cannot be checked, it reports that and says no. */
bool login_is_signed_in(const struct plan *plan);
/* Call it after home_fill(), before the command starts. `home` is the private home, open. */
void login_start(const struct plan *plan, int home);
/* Compares the files a last time. Call it when the box has ended. */
void login_finish(void);
