/* SPDX-License-Identifier: MIT */
/* Holds back a POST to git-receive-pack until the supervisor has judged its commands. */
#pragma once

#include "inspector/filter.h"

extern const struct filter push_filter;
