/* SPDX-License-Identifier: MIT */
/* A shim is a script that `agentjail shim` wrote. It starts the program of its name in a box. */
#pragma once

#include <stdbool.h>

#define SHIM_START "#!/bin/sh\n# agentjail shim: "
/* A program that was in the shim's place is kept beside it, with this suffix. */
#define SHIM_MOVED ".unboxed"

bool shim_is_at(const char *path);
/* What the shell would run for `name`, with or without the shims; or NULL. The caller owns it. */
char *shim_search(const char *name, bool with_shims);
