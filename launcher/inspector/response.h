/* SPDX-License-Identifier: MIT */
/* Forwards the server's responses to the client, and redacts secrets in them. */
#pragma once

#include "inspector/http1.h"

/* Returns whether anything moved. */
bool response_advance(struct http1 *http1);
/* Acts on what the filter made of the reply. */
void response_apply_outcome(struct http1 *http1, enum filter_outcome outcome);
