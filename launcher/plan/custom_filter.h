/* SPDX-License-Identifier: MIT */
/* A profile of the user's own, in Docker's JSON. A helper compiles it, so that only it links
 * libseccomp. */
#pragma once

#include <linux/filter.h>

/* Compiles the file, or dies naming the fault. The filter lasts as long as the process. */
const struct sock_fprog *custom_compile(const char *path);
