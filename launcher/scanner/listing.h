/* SPDX-License-Identifier: MIT */
/* Listings of folders, kept for a moment, since most watched paths share a few folders. */
#pragma once

#include "base/memory.h"

enum {
    LISTING_MAX_NAMES = 200000,
};

/* The names in a folder, up to one past LISTING_MAX_NAMES. They last until the next call. */
const strings *listing_names(const char *folder);
/* Whether the workspace's listing shows that nothing is at `path`. False says nothing. */
bool listing_rules_out(const char *path);
void listing_forget(void);
