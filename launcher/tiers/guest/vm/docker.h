/* SPDX-License-Identifier: MIT */
/* The container engine of a virtual machine. */
#pragma once

#include <sys/types.h>

/* Starts it as the guest's root, and waits until `group` can use its socket; or dies. */
void docker_start(char **variables, gid_t group);
