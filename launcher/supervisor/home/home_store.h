/* SPDX-License-Identifier: MIT */
/*
 * Kept homes on the host: one for each workspace and profile, with stamps beside it, out of the
 * box's reach, that say what was last copied in. All that is inside a home is hostile.
 */
#pragma once

#include <sys/types.h>

#include "base/report.h"
#include "base/text.h"
#include "policy/policy.h"

/* In a workspace's state folder, the stamp of FILE is at HOME_STORE_STAMPS/PROFILE/FILE. */
#define HOME_STORE_STAMPS "stamps"
/* Under that name and this suffix is the file as it was last copied in. */
#define HOME_STORE_BASE ".base"

/* Beside the stamps, where the conversations of reviews wait; see conversations.h. */
#define HOME_STORE_CONVERSATIONS "conversations"

/* Creates the kept home, if there is one, and locks it until this process ends; or dies. */
void home_store_claim(const struct policy *policy);
/*
 * Deletes all of a workspace's kept homes, unless a box is using one; `removed` gets their names.
 */
bool home_store_remove(const char *workspace, strings *removed, struct error *error);

/* From now on, stamps are written into this layer of a review, and hide those of the kept home. */
void home_store_use_layer(const char *layer);
/* The stamp of a file, named by its path in the home. Zero for none, as in a discarded home. */
uint64_t home_store_stamp(const struct policy *policy, const char *file);
void home_store_set_stamp(const struct policy *policy, const char *file, uint64_t stamp);
/*
 * The file as it was last copied in, from which a merge tells each side's changes. As host_read().
 */
bool home_store_base(const struct policy *policy, const char *file, size_t limit,
                     struct text *base);
void home_store_set_base(const struct policy *policy, const char *file, const struct text *base);
/* A stamp for these bytes, never zero. It detects changes, but a box can forge it. */
uint64_t home_store_digest(const void *bytes, size_t length);

/*
 * Writes a file in any private home, as the box's user. It creates the folders on the way, deletes
 * whatever else a box left under their names, and follows no symlink. False, with errno, on
 * failure.
 */
bool home_store_write(int home, const char *file, const struct text *contents, mode_t mode);
/* The same as the user, in a folder that is open as the host has it. */
bool home_store_put(int home, const char *file, const struct text *contents, mode_t mode);
