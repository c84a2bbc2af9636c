/* SPDX-License-Identifier: MIT */
/* Records what an agent would lack at its provider, with the options that mend it. */
#pragma once

#include "policy/provider_use.h"

/* For a line with hosts: whether the box may reach them, and `keys` will work there. */
void provider_check_sites(const struct provider_use *use, const strings *keys);
/* For a provider-needs line. */
void provider_check_needs(const struct provider_use *use);
