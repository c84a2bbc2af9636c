/* SPDX-License-Identifier: MIT */
/* Signals and reaps the command and its descendants. */
#pragma once

#include <sys/types.h>

#include "proto/init_proto.h"

/* `foreground` is the terminal's process group, or -1. */
void reaper_signal(pid_t command, pid_t foreground, int signal, enum box_scope scope);
/* Has reaper_reap() say on stderr which processes a command that exits by itself leaves behind. */
void reaper_report_leftovers(void);
/*
 * Reaps the processes that have ended, without waiting, and calls `events` if the command has
 * stopped or ended. In pid 1, every other process is killed and reaped before `ended` is called.
 */
void reaper_reap(pid_t command, const struct box_events *events);
