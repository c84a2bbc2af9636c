/*
 * The hosts that the user allowed "always for this project". They are an ordinary policy file among
 * the user's own, so the workspace is not written to and the project needs no new trust.
 */
#pragma once

#include "base/report.h"

/* The caller owns the path. */
char *approved_path(const char *workspace);
bool approved_add(const char *workspace, const char *rule, struct error *error);
