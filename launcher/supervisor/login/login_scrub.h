/* SPDX-License-Identifier: MIT */
/* Removes the copies of a login that kept homes have from when it was not brokered. */
#pragma once

#include "plan/home.h"

/*
 * Scrubs this workspace's home for the profile, and the first time those of all the others. If it
 * `rescues`, a refresh in a copy that never reached the real file is stored first. It dies rather
 * than leave a token in this workspace's home.
 */
void login_scrub(const struct policy *policy, const struct home_copy *paths, bool rescues);
