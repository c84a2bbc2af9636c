/* SPDX-License-Identifier: MIT */
/*
 * Outside a box, some tools install a package by hard-linking its files to a cache that all the
 * user's projects share. A box that writes such a file in place writes the cache too.
 */
#pragma once

#include "registry/discover.h"

/* Each warns if a sample of the project's packages has such a link. */
void hard_links_check_node(struct discovery *discovery);
void hard_links_check_python(struct discovery *discovery);
