/* SPDX-License-Identifier: MIT */
/* How the scanner gives up its rights, in two stages. Each dies on failure. */
#pragma once

#include "proto/fdpass.h"

/* The scanner's file_open_exact(), which opens one component at a time. It returns -1 and errno. */
int confine_open_exact(int dir, const char *path, int flags, mode_t mode);

/* From here on the process can read files and answer on its socket, and do nothing else. */
void confine_scanner(bool as_owner);
/* From here on it can open only what lies beneath these, if the kernel has Landlock. */
void confine_reading(const struct fdpass_fds *roots);
/*
 * The same for a job that must follow git to any path. It loses the terminals and other devices,
 * /proc and /sys.
 */
void confine_reading_to_files(void);
