/* SPDX-License-Identifier: MIT */
/* Confines a helper that reads the box's bytes. */
#pragma once

#include "seccomp-profiles/filter.h"

/* Gives up everything but the descriptors that are open and those that will be sent; or dies. */
void confine_helper(const struct sock_fprog *filter);
