/*
 * The error convention.
 *
 * Setup code stops at the first failure with die(). Parsers and code that serves a running box
 * return false and describe the cause in a `struct error`. Thin wrappers of system calls return
 * -1, NULL or false and set errno. A message says what failed and on what; a following line that
 * starts "  fix: " says what to do.
 */
#pragma once

#include "base/memory.h"

enum {
    EXIT_DENIED = 123,
    EXIT_TIMED_OUT = 124,
    EXIT_FAILED = 125,
    EXIT_CANNOT_EXECUTE = 126,
    EXIT_NOT_FOUND = 127,
};

struct error {
    char text[1024];
};

/* Fills in `error` and returns false. */
bool error_set(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);

/*
 * Prints "agentjail: MESSAGE" on stderr. The _errno forms append ": " and errno's text.
 * Control characters are escaped, except for
 * a line break that is followed by an indent.
 */
void report(const char *format, ...) PRINTF_LIKE(1, 2);
void report_errno(const char *format, ...) PRINTF_LIKE(1, 2);

/* As report(), then runs the on_die() cleanup, and exits with EXIT_FAILED. */
_Noreturn void die(const char *format, ...) PRINTF_LIKE(1, 2);
_Noreturn void die_errno(const char *format, ...) PRINTF_LIKE(1, 2);
/* The same with no message, for when a child process has already printed one. */
_Noreturn void die_quietly(void);
/* The same for a failed allocation. It allocates nothing itself. */
_Noreturn void die_out_of_memory(void);

/* These two apply only to the calling process, and not to a fork of it. */

/* Sets a subcommand's one cleanup for die(). A run has a table of steps instead. */
void on_die(void (*cleanup)(void));
/*
 * Hands finished messages to `print_lines` instead of stderr. die() hands its message, which may be
 * NULL, to `fail_with`, which prints it and exits. Two NULLs undo this.
 */
void report_divert(void (*print_lines)(const char *lines), void (*fail_with)(const char *lines));
