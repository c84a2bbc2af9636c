/* SPDX-License-Identifier: MIT */
/*
 * Linked into every program of `make check-sanitize`, since the helpers start with no environment.
 * Leaks are not looked for: that needs ptrace and /proc, and a run keeps its policy until it exits.
 */
const char *__asan_default_options(void); /* NOLINT */

const char *__asan_default_options(void) /* NOLINT */
{
    return "detect_leaks=0:verify_asan_link_order=0";
}
