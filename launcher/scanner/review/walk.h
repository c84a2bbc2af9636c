/* SPDX-License-Identifier: MIT */
/* Compares what a box wrote with the host as it is now. Nothing is followed through a symlink. */
#pragma once

#include "scanner/review/compare.h"

/* Appends to the comparison's changes or, while it is sealing, to its base; or dies. */
void walk_layers(struct comparison *comparison);
