/* SPDX-License-Identifier: MIT */
/*
 * Gemini CLI's encrypted file of credentials. It is "IV:TAG:CIPHERTEXT" in hex, under AES-256-GCM
 * with a key that scrypt makes from public words. Inside is {SERVICE: {ACCOUNT: TEXT}}.
 */
#pragma once

#include "proto/login_proto.h"

/* Adds the reply to a login_keychain request; see proto/login_proto.h. */
void keychain_mask(const struct login_keychain *request, struct text *reply);
