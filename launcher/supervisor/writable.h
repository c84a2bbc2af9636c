/* Where a box can write, and so may have left something for the supervisor to stumble on. */
#pragma once

#include "base/path.h"
#include "policy/policy.h"

/* `path` is canonical, but for its own last component. */
bool writable_by_box(const struct policy *policy, const char *path);
/* The first symlink on a walk that a box could have made, or NULL. */
const char *writable_link(const struct policy *policy, const struct path_walk *walk);
