/* SPDX-License-Identifier: MIT */
/*
 * Linked into every program of `make check-sanitize`, since the helpers start with no environment.
 * Leaks are not looked for: that needs ptrace and /proc, and a run keeps its policy until it exits.
 */
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define OPTIONS "detect_leaks=0:verify_asan_link_order=0"
/* A test that measures a helper's memory makes this file, or freed blocks would count too. */
#define NO_QUARANTINE "/etc/asan-no-quarantine"

const char *__asan_default_options(void); /* NOLINT */

/* It runs before ASan can serve the C library's wrappers. */
const char *__asan_default_options(void) /* NOLINT */
{
    return syscall(SYS_faccessat, AT_FDCWD, NO_QUARANTINE, F_OK) == 0 ? OPTIONS
               ":quarantine_size_mb=0"
                                                                      : OPTIONS;
}
