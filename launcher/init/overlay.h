/* SPDX-License-Identifier: MIT */
/* The copy-on-write views of --review. */
#pragma once

#include "plan/plan.h"
#include "plan/review_plan.h"

/* An entry for the folder `mount->layer`, to open it as any other source. */
struct mount overlay_layer(const struct mount *mount);
/*
 * For init: a detached overlay, or dies. It takes `view` and `layer`, detached copies of the two
 * sources, and parks them on `stage`, which becomes the current folder.
 */
int overlay_mount(const struct mount *mount, int view, int layer, int stage);
