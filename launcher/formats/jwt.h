/* SPDX-License-Identifier: MIT */
/* The claims of JSON Web Tokens. No signature is checked. Pure functions. */
#pragma once

#include <jansson.h>

/* A new object, or NULL if `token` is NULL or no JWT. */
json_t *jwt_claims(const char *token);
/*
 * A JWT with `signature`, and with the claims of `token` but for those that identify that token or
 * its session. If `token` is no JWT, it is `signature` alone. The caller owns it.
 */
char *jwt_imitate(const char *token, const char *signature);
