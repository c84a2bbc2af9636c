/* SPDX-License-Identifier: MIT */
/* The body of a request to an OAuth token endpoint, as JSON or as a form. Pure functions. */
#pragma once

#include <jansson.h>

#include "base/text.h"
#include "formats/net/http.h"

/* A new object with the fields. NULL if the body is malformed, or has a field twice. */
json_t *token_request_parse(struct http_span body, bool is_form);
/* Writes those fields again, in a spelling that every server reads alike. */
bool token_request_write(json_t *fields, bool is_form, struct text *out);
