/* SPDX-License-Identifier: MIT */
/* Pure functions on the JSON files that are copied into a home. */
#pragma once

#include "base/text.h"

/* Whether the text is valid JSON as far as it goes, but ends too early. */
bool json_file_is_truncated(const struct text *contents);
/*
 * Adds the fields of the object `defaults` that `contents` lacks, and appends the result to
 * `merged`. It appends nothing if no field is missing, or if `contents` is not a plain JSON object.
 * False if `defaults` is not one.
 */
bool json_file_merge(const struct text *contents, const char *defaults, struct text *merged);
/*
 * Makes in `own` the changes that lead from `base` to `latest`, field by field, and appends the
 * result to `merged`. An array is one value. Without a valid `base`, all of `latest` is a change.
 * It appends nothing if `own` or `latest` is no JSON object. False if `own` has every change.
 */
bool json_file_update(const struct text *own, const struct text *base, const struct text *latest,
                      struct text *merged);
