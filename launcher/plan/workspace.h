/* SPDX-License-Identifier: MIT */
/* Finds the workspace, and refuses a folder that is unfit to be one. */
#pragma once

/*
 * The folder `named` if that is not NULL, else the one around the current folder. The result is
 * canonical, and the caller owns it.
 */
char *workspace_find(const char *named);
/* The same, but it ignores a work tree that contains the home. Call it once root is dropped. */
char *workspace_default(void);
/* Dies unless `workspace` is fit to be writable in a box. */
void workspace_check(const char *workspace);
