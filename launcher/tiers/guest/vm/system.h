/* SPDX-License-Identifier: MIT */
/* Sets up a virtual machine from the inside. Each function may die. */
#pragma once

#include "proto/vm_proto.h"

/* A folder of the guest's own, which stays out of the file server. */
#define SYSTEM_PRIVATE "/dev/.agentjail"

/* Loads the drivers, and returns the link's stream. */
int system_boot(void);
/* Enters the box's root, and raises the network. */
void system_enter(const struct vm_setup *setup);
void system_mount(const char *type, const char *target, unsigned long flags, const char *options);
