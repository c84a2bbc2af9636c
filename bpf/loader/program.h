/* SPDX-License-Identifier: MIT */
/* The built-in eBPF programs and their maps. They last as long as any of their descriptors. */
#pragma once

#include <stdint.h>

#include "base/report.h"
#include "proto/fdpass.h"

/* Loads them, once in a process, and fills `fds` with the maps of protocol_hook_fd. */
bool program_load(struct fdpass_fds *fds, struct error *error);
/*
 * Attaches them to `cgroup`, where they permit everything for now, and adds the links to `fds` in
 * place of any earlier ones.
 */
bool program_attach(int cgroup, struct fdpass_fds *fds, struct error *error);
/* Starts enforcing, in the network namespace with this cookie. */
bool program_arm(const struct fdpass_fds *fds, uint64_t netns_cookie, struct error *error);
