/* SPDX-License-Identifier: MIT */
/* Reads the requests to a brokered login's token endpoint, and their replies. */
#pragma once

#include "inspector/filter.h"

/* Its argument is empty unless a sign-in at this endpoint is the login's. */
extern const struct filter login_filter;
