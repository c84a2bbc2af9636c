/* SPDX-License-Identifier: MIT */
/* OpenSSH's signatures over a statement. */
#pragma once

#include <jansson.h>

#include "base/report.h"

#define SIGNATURE_FIELD "signature"

/* Adds the field, signing with the key at that path; or dies. */
void signature_add(json_t *statement, const char *key);
/*
 * Checks the field, and if `keys` names a file, that the signer is in it. Returns the signer's
 * fingerprint, which the caller owns; or NULL.
 */
char *signature_check(const json_t *statement, const char *keys, struct error *error);
