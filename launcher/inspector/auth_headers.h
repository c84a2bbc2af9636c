/* SPDX-License-Identifier: MIT */
/* The placeholders and the credentials in a request's head. It does no I/O. */
#pragma once

#include "inspector/redact.h"

struct auth_headers {
    uint64_t named;   /* the secrets whose placeholders are in any field */
    uint64_t offered; /* those that are the whole of a credential */
    bool foreign;     /* some credential is anything else */
    uint64_t issuers; /* the secrets for which every such credential was issued */
};

/* Whether a field or a parameter of this name is taken for a credential. */
bool auth_headers_names_credential(struct http_span name);
struct auth_headers auth_headers_survey(const struct http_head *request);
/*
 * Adds a field's value to `out`, with the values of `secrets` for their placeholders. If that meant
 * encoding Basic credentials anew, the replacement that undoes it is added to `undo`.
 */
void auth_headers_fill(struct http_field field, uint64_t secrets, struct buffer *out,
                       replacements *undo);
