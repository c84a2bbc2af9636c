/* SPDX-License-Identifier: MIT */
/*
 * Records what no file time can tell later: which names the host had before the box ran, which
 * folder stood where, and each repository's index and refs.
 */
#pragma once

#include "proto/file_change.h"

/* The text of REVIEW_START. The layers must be open. What cannot be read is left out. */
struct text start_list(const review_layers *all);
