/* SPDX-License-Identifier: MIT */
/* Where this installation's own files are, found from the running executable. */
#pragma once

/* For a helper that stands in for agentjail. Call it before any of the others. */
void install_set_executable(const char *path);

/* Canonical paths that last as long as the process. Each dies if its folder is missing. */
const char *install_executable(void);
const char *install_helpers(void);
const char *install_data(void);

/* Opens a helper program for child_start_helper(), or dies. */
int install_open_helper(const char *name);
/* The same, with -1 and errno in place of dying. */
int install_try_helper(const char *name);
