/* SPDX-License-Identifier: MIT */
/*
 * For the tiers whose command runs under another kernel. Init's child is then a shim, which stands
 * in for the command.
 */
#pragma once

#include "plan/plan.h"
#include "proto/init_proto.h"

/*
 * For init, while it has capabilities: makes a user namespace in which the box's user has these
 * ids, and returns it; or dies. A process in there cannot undo the box's mounts, and a copy of them
 * gets the protections that are mounted later.
 */
int shim_make_users(const struct identity *identity, uid_t uid, gid_t gid);
/* As fork(), or dies. The child starts with every signal blocked, so that none is lost. */
pid_t shim_fork(void);
/* The `signal` of an init_tier. */
void shim_signal(pid_t shim, int signal, enum box_scope scope);

/* The rest is for the shim. */

/* A signalfd for what init sends, for what the terminal sends, and for SIGCHLD; or -1. */
int shim_open_signals(void);
/* Reads one of those as an INIT_SIGNAL. False if there is none. */
bool shim_read_signal(int signals, struct init_message *message);
/* Bit N-1 for each signal N that is ignored. */
uint64_t shim_ignored_signals(void);
/* Appends each word with its NUL, and returns how many there are. */
uint32_t shim_add_words(struct text *text, char **words);
