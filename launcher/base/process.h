/* SPDX-License-Identifier: MIT */
/* Starting and ending child processes. Failures set errno unless they are said to die. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

enum {
    HELPER_FD = 3, /* the descriptor on which a helper finds agentjail */
};

/* As fork(), with CLONE_* flags. Only for a process that has no other threads. */
pid_t process_clone(uint64_t flags);
/*
 * Calls `become` in a child, which must exec or exit. Until then the child works in the caller's
 * memory and the caller waits, which spares copying an address space only to drop it.
 */
pid_t process_spawn(void (*become)(const void *context), const void *context);
/* Closes every descriptor from 3 up that is not in `keep`, or dies. Negative entries are fine. */
void process_close_others(const int *keep, size_t count);
/* Unblocks every signal and gives those that agentjail ignores their default action back. */
void process_reset_signals(void);
/*
 * Becomes the helper open at `program`, with an empty environment, /dev/null as stdin and stdout,
 * `socket` at HELPER_FD and nothing else but stderr. Dies on failure.
 */
_Noreturn void process_exec(int program, char *const argv[], int socket);
/* Notes where the arguments and the environment lie. Call it first in main(). */
void process_note_arguments(char **argv);
/* Wipes both, which /proc shows to others, and leaves only `title`. */
void process_retitle(const char *title);
/* Wipes only the arguments between the program's name and `kept`, which is one of them. */
void process_wipe_arguments_before(const char *kept);
/* Reaps `pid`; returns its exit status, 128+N for signal N, or -1. */
int process_wait(pid_t pid);
int process_exit_status(int wait_status);
