/* SPDX-License-Identifier: MIT */
/* The part of a plan that makes the workspace copy-on-write under --review. */
#pragma once

#include "plan/protect.h"
#include "proto/file_change.h"

/* What the folder `mount->layer` holds. */
#define OVERLAY_UPPER "upper"  /* what the box wrote */
#define OVERLAY_WORK "work"    /* the kernel's own */
#define OVERLAY_STUBS "absent" /* seen where the host has nothing, so that none go there */

struct layer_stub {
    char *path; /* in a layer's OVERLAY_STUBS */
    enum stub kind;
};

/* What the run must put in the review's folder before the box is built. */
struct review_plan {
    strings roots; /* of the layers, in the order of their numbers; the workspace is first */
    char *home;    /* the kept home's layer, or NULL */
    mark_list marks;
    VEC(struct layer_stub) stubs;
};

/* The canonical folder that holds every review. */
const char *review_plan_store(void);
/* Has the plan use the folder of this pending review, in place of a new one. */
void review_plan_continue(const char *id);
/* Gives a review held files and git settings of its own, before those are planned. */
void review_plan_choose_held(const struct plan *plan);
/* Gives the workspace's mounts their layers, once all else is planned. `explain` gets none. */
void review_plan(struct plan *plan);
