/* SPDX-License-Identifier: MIT */
/* Which files git ignored in the box. */
#pragma once

#include "base/table.h"
#include "review/review_store.h"

/*
 * Of `names`, which are relative to the workspace, those that are neither tracked nor wanted by the
 * ignore files as the box left them; or dies. The review's changes must have been found.
 */
struct table review_ignored(const struct review *review, const strings *names);
