/* Turns a policy into a plan. */
#pragma once

#include "plan/plan.h"

/* The whole plan, ready to carry out; or dies. */
struct plan *layout_plan(const struct policy *policy);
