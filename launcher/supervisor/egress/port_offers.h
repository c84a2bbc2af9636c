/* SPDX-License-Identifier: MIT */
/* Offers, on the panel, to publish each port on which the box starts to listen. */
#pragma once

#include "policy/policy.h"

/* Without a terminal this does nothing. */
void port_offers_start(const struct policy *policy);
void port_offers_finish(void);
