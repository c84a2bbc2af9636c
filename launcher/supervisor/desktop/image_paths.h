/* SPDX-License-Identifier: MIT */
/* Finds the images that pasted or dropped text names. Pure. */
#pragma once

#include "base/text.h"

enum {
    IMAGE_PATHS_MAX = 16,
};

/*
 * The absolute paths, if `text` is nothing but paths with an image's extension: one as it is, or
 * several as shell words or file: URLs. Otherwise none, so a pasted log grants nothing.
 */
strings image_paths_in(const char *text, const char *home);
/* Whether a file that starts with these bytes is a PNG, JPEG, GIF, WebP or BMP image. */
bool image_paths_is_image(const char *bytes, size_t length);
bool image_paths_is_png(const char *bytes, size_t length);
