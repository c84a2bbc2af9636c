/*
 * Kept homes on the host: one for each workspace and profile, with stamps beside it, out of the
 * box's reach, that say what was last copied in. All that is inside a home is hostile.
 */
#pragma once

#include <sys/types.h>

#include "base/report.h"
#include "base/text.h"
#include "policy/policy.h"

/* The canonical path of the policy's kept home, which need not exist. The caller owns it. */
char *home_store_path(const struct policy *policy);
/* Makes it, and keeps home_store_remove() away until this process ends; or dies. */
void home_store_claim(const struct policy *policy);
/*
 * Deletes all of a workspace's kept homes, unless a box is using one; `removed` gets their names.
 */
bool home_store_remove(const char *workspace, strings *removed, struct error *error);

/* The stamp of a file, named by its path in the home. Zero for none, as in a discarded home. */
uint64_t home_store_stamp(const struct policy *policy, const char *file);
void home_store_set_stamp(const struct policy *policy, const char *file, uint64_t stamp);
/* A stamp for these bytes, never zero. It tells change from sameness, and resists no forger. */
uint64_t home_store_digest(const void *bytes, size_t length);

/*
 * Opens a folder in any private home, making each missing one on the way, and clearing away
 * whatever else a box left there. It follows no symlink. -1, with errno, on failure.
 */
int home_store_make_folder(int home, const char *path);
/* As file_replace(), whatever a box left under that name. */
bool home_store_replace(int folder, const char *name, const struct text *contents, mode_t mode);
