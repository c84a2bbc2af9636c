/* SPDX-License-Identifier: MIT */
/* Has a confined inspector open Gemini CLI's encrypted file; see inspector/keychain.h. */
#pragma once

#include "supervisor/login/login_tokens.h"

/*
 * As login_file_ask() for LOGIN_MASK, and reports the entries that are left out. `result` and
 * `rest` point into `reply`, which the caller wipes.
 */
bool login_keychain_mask(const struct login_tokens *tokens, const struct text *real,
                         struct text *reply, struct login_result *result, struct reader *rest,
                         struct error *error);
