/* SPDX-License-Identifier: MIT */
/* The tokens that hosts have issued for the run's secrets. Only their hashes are kept. */
#pragma once

#include "formats/net/http.h"

enum {
    ISSUED_TOKENS = 4096, /* beyond that, the oldest are forgotten */
};

void issued_add(struct http_span token, uint64_t secrets);
/* The secrets for which `token` was issued. */
uint64_t issued_for(struct http_span token);
