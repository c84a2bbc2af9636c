/* SPDX-License-Identifier: MIT */
/* Reads requests from the client, asks the supervisor about each, and forwards it. */
#pragma once

#include "inspector/http1.h"

/* Returns whether anything moved. */
bool request_advance(struct http1 *http1);
/* Sends or refuses the request that was waiting for `verdict`. */
void request_apply_verdict(struct http1 *http1, const struct inspector_message *verdict);
/* Acts on what the filter made of the request. */
void request_apply_outcome(struct http1 *http1, enum filter_outcome outcome);
/* Answers with what http1_lacks_tls() has found. The method and path, if any, are for the log. */
void request_refuse_for_tls(struct http1 *http1, const char *method, const char *path);
/* Whether all that the client has sent so far has been forwarded. */
bool request_is_forwarded(const struct http1 *http1);
