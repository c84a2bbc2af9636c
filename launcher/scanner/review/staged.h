/* SPDX-License-Identifier: MIT */
/* Compares git's index by what it stages, since every `git status` rewrites the file. */
#pragma once

#include <stdint.h>

/*
 * A digest of what the index in `folder` stages, without the file times that it caches; 0 if that
 * cannot be told. The shared half of a split index may lie in `below`. Reviews of `format` 1 hold
 * digests that leave out most of the entries' flags.
 */
uint64_t staged_digest(int folder, int below, unsigned format);
