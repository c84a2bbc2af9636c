/* SPDX-License-Identifier: MIT */
/* git's binary patch, which also serves for text that is not safe to print. */
#pragma once

#include "base/text.h"

/* Appends the lines that follow "GIT binary patch", for a file that is to hold `contents`. */
void binary_patch_add(struct text *out, const struct text *contents);
