/* OpenSSH's signatures over a statement. */
#pragma once

#include <jansson.h>

#include "base/report.h"

#define SIGNATURE_FIELD "signature"

/* `value` as JSON in ASCII, with jansson's `flags`, escaped as jq does. The caller owns it. */
char *signature_dump(const json_t *value, size_t flags);
/* Adds the field, signing with the key at that path; or dies. */
void signature_add(json_t *statement, const char *key);
/*
 * Checks the field, and if `keys` names a file, that the signer is in it. Returns the signer's
 * fingerprint, which the caller owns; or NULL.
 */
char *signature_check(const json_t *statement, const char *keys, struct error *error);
