/* SPDX-License-Identifier: MIT */
/*
 * Seccomp profiles in the JSON of Docker, Podman and the OCI runtime specification.
 *
 * The helper finds the JSON in the file at HELPER_FD and replaces it: with the filter's
 * instructions, or with a message if it exits with OCI_EXIT_BAD_PROFILE. Its argument is the
 * profile's name.
 */
#pragma once

#include "base/report.h"
#include "base/text.h"

#define OCI_HELPER "agentjail-seccomp"

enum {
    OCI_MAX_FILE = 1 << 20,
    OCI_MAX_CONDITIONAL_RULES = 1024,
    OCI_EXIT_BAD_PROFILE = 2,
};

/*
 * Compiles `json` for this architecture, a process without capabilities, and the `kernel` release.
 * Appends the instructions to `code`, and to `unknown` each call that the profile would refuse but
 * that libseccomp has no number for.
 */
bool oci_compile(const struct text *json, const char *kernel, struct text *code, strings *unknown,
                 struct error *error);
