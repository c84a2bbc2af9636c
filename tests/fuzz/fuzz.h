/* SPDX-License-Identifier: MIT */
/* What the fuzz targets share. */
#pragma once

#include "base/reader.h"
#include "base/report.h"
#include "base/text.h"
#include "policy/ruleset.h"

/* Only the linker refers to a __wrap_ function. */
#pragma GCC diagnostic ignored "-Wmissing-prototypes"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define require(condition) ((condition) ? (void)0 : fuzz_fail(#condition, __FILE__, __LINE__))
_Noreturn void fuzz_fail(const char *condition, const char *file, int line);

/* A copy of the bytes up to the next `end`, which is taken too. The caller owns it. */
char *fuzz_take_string(struct reader *input, char end);
bool fuzz_is_printable(const char *string);
/* Requires one line of valid JSON, with no control character but its last. */
void fuzz_require_log_line(const char *bytes, size_t length);
/* Adds a list of rules that must be valid. */
void fuzz_add_rules(struct ruleset *set, enum rule_effect effect, const char *list);
