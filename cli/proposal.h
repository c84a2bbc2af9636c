/* SPDX-License-Identifier: MIT */
/* The smallest policy that a project's own files call for. */
#pragma once

#include "base/text.h"

/* The text of a policy file, from the workspace's manifests, lock files and remotes. */
struct text proposal_make(const char *workspace);
