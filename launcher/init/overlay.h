/* The copy-on-write views of --review. */
#pragma once

#include "plan/plan.h"

/* What the folder `mount->layer` holds. */
#define OVERLAY_UPPER "upper"  /* what the box wrote */
#define OVERLAY_WORK "work"    /* the kernel's own */
#define OVERLAY_STUBS "absent" /* seen where the host has nothing, so that none go there */

/* An entry for the folder `mount->layer`, to open it as any other source. */
struct mount overlay_layer(const struct mount *mount);
/*
 * For init: a detached overlay, or dies. It takes `view` and `layer`, detached copies of the two
 * sources, and parks them on `stage`, which becomes the current folder.
 */
int overlay_mount(const struct mount *mount, int view, int layer, int stage);
