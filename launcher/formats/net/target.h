/* SPDX-License-Identifier: MIT */
/* Extracts a request's path in the forms that request rules match. Pure functions. */
#pragma once

#include "base/text.h"
#include "formats/net/http.h"

struct target {
    struct http_span raw_path; /* as it was sent, without any scheme or host */
    struct http_span query;    /* with its "?" */
    struct text path;          /* normalised */
    struct text loosened;
    bool had_dots;
    bool ambiguous; /* a server might act on another method or path */
};

#define autotarget __attribute__((cleanup(target_free)))

/* `target` is zeroed, and must be freed whatever the result. False if the request is malformed. */
bool target_parse(const struct http_head *request, struct target *target);
void target_free(struct target *target);
