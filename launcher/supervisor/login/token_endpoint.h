/* SPDX-License-Identifier: MIT */
/* The supervisor's side of inspector/login_filter.h: refreshes and sign-ins from the box. */
#pragma once

#include "supervisor/login/login_broker.h"

/* Has the inspector filter the requests to this login's token endpoints. */
void token_endpoint_serve(struct login_broker *broker);
