/* The part of a plan that makes the workspace copy-on-write under --review. */
#pragma once

/* What the folder `mount->layer` holds. */
#define OVERLAY_UPPER "upper"  /* what the box wrote */
#define OVERLAY_WORK "work"    /* the kernel's own */
#define OVERLAY_STUBS "absent" /* seen where the host has nothing, so that none go there */
