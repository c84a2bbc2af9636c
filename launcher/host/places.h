/* SPDX-License-Identifier: MIT */
/*
 * Where the user's things are, by HOME and the XDG variables. Nothing here creates a folder.
 * The constant strings last as long as the process; the caller owns the others.
 */
#pragma once

/* The home as the user spells it, and its canonical path. */
const char *places_home(void);
const char *places_real_home(void);
/*
 * Makes the folder that stands in for the home of a user who has none; or dies. The caller owns it.
 */
char *places_spare_home(void);
/* agentjail's own folders. */
const char *places_config(void);
const char *places_state(void);
const char *places_runtime(void);
/* The state that belongs to one workspace. */
char *places_workspace_state(const char *workspace);

/*
 * Makes a path from a policy absolute. It may start with "~" or with "$NAME"; otherwise a relative
 * path starts at `base`. NULL if the variable is unset. XDG variables have their usual defaults.
 */
char *places_expand(const char *path, const char *base);
/* For messages: relative inside `workspace`, which may be NULL, and with "~" for the home. */
char *places_abbreviate(const char *path, const char *workspace);
