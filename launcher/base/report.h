/* SPDX-License-Identifier: MIT */
/*
 * The error convention.
 *
 * Setup code stops at the first failure with die(). Parsers and code that serves a running box
 * return false and describe the cause in a `struct error`. Thin wrappers of system calls return
 * -1, NULL or false and set errno. Control characters are escaped in all that is printed, so a
 * caller may pass any name as it is.
 */
#pragma once

#include "base/memory.h"

enum {
    EXIT_DENIED = 123,
    EXIT_TIMED_OUT = 124,
    EXIT_CANNOT_EXECUTE = 126,
    EXIT_NOT_FOUND = 127,

    ERROR_TEXT_SIZE = 1024, /* a longer text loses its middle */
};

struct error {
    char what[ERROR_TEXT_SIZE]; /* what failed, on what, and why */
    char fix[ERROR_TEXT_SIZE];  /* what to do next; empty if nothing is known */
};

/* An error with no fix, for the _with_fix functions. Only their own format can break a line. */
struct error error_of(const char *format, ...) PRINTF_LIKE(1, 2);

/* Each of these returns false, so that a failing function can return its result. */
bool error_set(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);
bool error_set_with_fix(struct error *error, struct error what, const char *fix, ...)
    PRINTF_LIKE(3, 4);
/* The _because forms say "TEXT: " and then the cause, and keep its fix. `cause` may be `error`. */
bool error_set_because(struct error *error, const struct error *cause, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* These print "agentjail: WHAT" on stderr, and then any fix. The _errno form adds errno's text. */
void report(const char *format, ...) PRINTF_LIKE(1, 2);
void report_errno(const char *format, ...) PRINTF_LIKE(1, 2);
void report_with_fix(struct error what, const char *fix, ...) PRINTF_LIKE(2, 3);
void report_because(const struct error *cause, const char *format, ...) PRINTF_LIKE(2, 3);
void report_error(const struct error *error);
/* The same, with indented rows between `what` and the fix. */
void report_rows(struct error heading, const strings *rows);

/* These report, run the on_die() cleanup, and exit with EXIT_FAILED. */
_Noreturn void die(const char *format, ...) PRINTF_LIKE(1, 2);
_Noreturn void die_errno(const char *format, ...) PRINTF_LIKE(1, 2);
_Noreturn void die_with_fix(struct error what, const char *fix, ...) PRINTF_LIKE(2, 3);
_Noreturn void die_because(const struct error *cause, const char *format, ...) PRINTF_LIKE(2, 3);
_Noreturn void die_error(const struct error *error);
/* The same with no message, for when one has been printed. */
_Noreturn void die_quietly(void);

/* These two apply only to the calling process, and not to a fork of it. */

/* Sets a subcommand's one cleanup for die(). A run has a table of steps instead. */
void on_die(void (*cleanup)(void));
/*
 * Hands finished messages to `print_lines` instead of stderr. die() hands its error, which may be
 * NULL, to `fail_with`, which reports it and exits. A NULL restores the default.
 */
void report_divert(void (*print_lines)(const char *lines),
                   void (*fail_with)(const struct error *error));
