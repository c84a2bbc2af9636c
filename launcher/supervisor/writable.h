/* Where a box can write, or is writing, and so may leave something to stumble on. */
#pragma once

#include "base/path.h"
#include "policy/policy.h"

/* `path` is canonical, but for its own last component. */
bool writable_by_box(const struct policy *policy, const char *path);
/* The first symlink on a walk that a box could have made, or NULL. */
const char *writable_link(const struct policy *policy, const struct path_walk *walk);
/* Whether anyone has the file at `fd` open for writing. If not, nobody can until `fd` is closed. */
bool writable_is_open(int fd);
