/* SPDX-License-Identifier: MIT */
/* The values that a profile is made of. A field that is null counts as missing. */
#pragma once

#include <jansson.h>
#include <seccomp.h>

#include "base/report.h"
#include "base/text.h"

/* The caller owns the result, which is NULL on failure. */
json_t *fields_load(const struct text *json, struct error *error);
json_t *fields_get(const json_t *object, const char *key);
/* Whether `object` is one, with no keys but `keys` ("a b c") and comments. A typo could loosen. */
bool fields_check(json_t *object, const char *what, const char *keys, struct error *error);
/* Whether the field is missing or a list of strings. */
bool fields_check_strings(const json_t *object, const char *key, struct error *error);

/* Reads an action and its errno. `keys` names the action, the errno's number, and its name. */
bool fields_action(const json_t *object, const char *const keys[3], uint32_t *action,
                   struct error *error);
bool fields_condition(json_t *object, struct scmp_arg_cmp *condition, struct error *error);
