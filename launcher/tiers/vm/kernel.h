/* SPDX-License-Identifier: MIT */
/*
 * Finds the guest's kernel, and makes from it the two files that QEMU boots. Each function may die.
 */
#pragma once

#include "policy/policy.h"

struct kernel {
    char *path;
    char *release;
    char *modules;
    bool with_docker;
    /* In the cache, where they may not be yet. */
    char *image;
    char *initramfs;
};

struct kernel kernel_find(const struct policy *policy);
/* Makes what the cache lacks. */
void kernel_prepare(const struct kernel *kernel);
