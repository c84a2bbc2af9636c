/* SPDX-License-Identifier: MIT */
/* Absolute paths as strings. Nothing here looks at a file. Callers own the results. */
#pragma once

#include "base/memory.h"

/* `path` itself if it is absolute, else beneath `folder`; without ".", "//" or a final slash. */
char *path_join(const char *folder, const char *path);
/* As path_join(), from the current folder. */
char *path_absolute(const char *path);
char *path_parent(const char *path);
const char *path_name(const char *path);
/* Whether `path` is `folder` or lies beneath it. */
bool path_within(const char *path, const char *folder);
/* What follows `folder` in a path within it: "." for the folder itself. */
const char *path_relative(const char *path, const char *folder);
/* One string for each path, fit to be a relative path: a file name, or a few for a long path. */
char *path_as_key(const char *path);
