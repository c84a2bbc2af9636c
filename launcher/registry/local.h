/* SPDX-License-Identifier: MIT */
/* Settings that name something on the user's machine, which a box may not have. */
#pragma once

#include "registry/discover.h"

/* Whether a tool in the box can write at `path`: in its home, in /tmp, or in a writable place. */
bool local_is_writable(const char *path);
/*
 * A cache or a store is at `variable`, or else at `configured`, which may be NULL. If the box
 * cannot write there, the variable names `instead`, a path in the box's home.
 */
void local_store(struct discovery *discovery, const char *variable, const char *configured,
                 const char *instead);
/*
 * Mounts a local index or file read-only. `location` is a path or a file: URL; others are skipped.
 */
void local_show(struct discovery *discovery, const char *location);
/* Allows reading the registry at `location`, or mounts it. See discover_allow_reading(). */
void local_add_source(struct discovery *discovery, const char *location, const char *index);
/* Each `name` in a folder above the project, outermost first. One in a repository is reported. */
strings local_paths_above(struct discovery *discovery, const char *name);
/* Whether the tool is on PATH, where no box could have put it. */
bool local_has_program(const char *name);

/* Provides the CA file `path` in `variable`, unless the caller set that. Either may be NULL. */
void local_trust(struct discovery *discovery, const char *variable, const char *path);

/* These report a setting, named by `subject`, that does not work in a box. */
void local_proxy(struct discovery *discovery, const char *subject);
void local_client_certificate(struct discovery *discovery, const char *subject);
void local_credential_program(struct discovery *discovery, const char *subject, const char *fix);
