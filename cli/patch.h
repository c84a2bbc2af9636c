/* A review's change as a patch, in git's format. */
#pragma once

#include "supervisor/review_scan.h"

/*
 * Prints it on stdout, or dies. Names are quoted, and unless stdout is a file, so is whatever in
 * the contents could steer a terminal. What git could not apply is a comment.
 */
void patch_print(const struct review *review, const struct change *change);
