/*
 * A --review run, whose workspace is copy-on-write. Without that option each of these does nothing.
 */
#pragma once

#include "plan/plan.h"

/*
 * With the log open, and before remount_prepare(): makes the review, gives the workspace's views
 * their layers, and takes over the protections there from the guard; or dies.
 */
void review_prepare(struct plan *plan);
/* Just before the command starts. */
void review_start(void);
/* The box has ended: records the review's base, and says what waits. */
void review_finish(void);
