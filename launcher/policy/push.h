/* SPDX-License-Identifier: MIT */
/* --push: which changes a box may make to a remote's refs. Pure. */
#pragma once

#include "policy/policy.h"

/* For the table of options. It stores each glob without "refs/heads/". */
value_parser push_declare;

/* Why the box may not set `ref` to the object `new_id`, or NULL if it may. The caller owns it. */
char *push_objection(const strings *globs, const char *ref, const char *new_id);
