/* SPDX-License-Identifier: MIT */
/* Normalises a URL's path to the form that request rules match. Pure functions. */
#pragma once

#include "base/text.h"

/* Decodes needless escapes, upper-cases the others, and escapes all but visible ASCII. */
void urlpath_spell(const char *bytes, size_t length, struct text *out);
/*
 * As urlpath_spell(), and resolves "." and "..". `bytes` start with a slash, and `out` is empty.
 * Returns whether there were any.
 */
bool urlpath_normalize(const char *bytes, size_t length, struct text *out);
/*
 * A normalised path as the laxest of servers reads it: decoded twice, with backslashes for slashes,
 * and without ";parameters" or empty segments. False if that uncovers a dot segment or a NUL.
 */
bool urlpath_loosen(const char *path, struct text *out);
/* Undoes the escapes, in place. False if it meets an escaped NUL. */
bool urlpath_decode(char *path);
