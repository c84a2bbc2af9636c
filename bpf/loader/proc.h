/* SPDX-License-Identifier: MIT */
/* What /proc says about the launcher and the process that it presents as its box's init. */
#pragma once

#include <sys/types.h>

#include "base/report.h"

/* Whether `pid` runs as `user`. */
bool proc_belongs_to(pid_t pid, uid_t user);

/* The pid of the process behind `pidfd`; -1 if it has been reaped, or that is no pidfd. */
pid_t proc_pid_of(int pidfd);

/* The same, if it is a child of `launcher`, belongs to `owner` and is pid 1 of its namespace. */
pid_t proc_verified_init(int pidfd, pid_t launcher, uid_t owner);
