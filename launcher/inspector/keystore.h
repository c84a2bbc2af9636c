/* SPDX-License-Identifier: MIT */
/* Java's truststore, in the JKS format that every version reads. It does no I/O. */
#pragma once

#include "base/text.h"
#include "inspector/anchors.h"

/*
 * Writes a store with the trusted certificates of `original` and one more. If `original` is in
 * another format, those that `fallback` returns take the place of its entries.
 */
void keystore_extend(const struct text *original, const certificates *(*fallback)(void),
                     struct http_span added, struct text *out);
