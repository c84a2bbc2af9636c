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
