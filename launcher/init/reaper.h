/* The duties of a pid 1 toward the command and all that descends from it. */
#pragma once

#include <sys/types.h>

#include "proto/init_proto.h"

/* `foreground` is the terminal's process group, or -1. */
void reaper_signal(pid_t command, pid_t foreground, int signal, enum box_scope scope);
/*
 * Reaps what has ended, without waiting, and calls `events` for what has become of the command.
 * When it has ended, every other process is killed and gone before that is told.
 */
void reaper_reap(pid_t command, const struct box_events *events);
