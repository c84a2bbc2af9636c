/* Shows the toolchains on the box's PATH, and the command's own package. */
#pragma once

#include "box/plan.h"

void toolchain_plan(struct plan *plan);
