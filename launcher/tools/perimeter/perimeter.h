/* SPDX-License-Identifier: MIT */
/* The facts that `explain` prints. They last as long as the process, and hold no secret. */
#pragma once

#include "plan/plan.h"

enum section {
    SECTION_NETWORK,
    SECTION_REFUSED,
    SECTION_CREDENTIALS,
    SECTION_WRITABLE,
    SECTION_READABLE,
    SECTION_PRIVATE,
    SECTION_HELD,
    SECTION_PROTECTED,
    SECTION_HIDDEN,
    SECTION_LEFT_OUT,
    SECTION_WATCHED,
    SECTION_VARIABLES,
    SECTION_SETTINGS,
    SECTION_COUNT,
};

/* Any field but `what` may be NULL. */
struct fact {
    const char *what; /* a rule, an absolute path, a variable's name or a policy line */
    const char *detail;
    const char *origin;
    const char *risk;
    const char *note;
    const char *fix;
    bool routine; /* it is one of many similar facts, which may share a line */
};

struct perimeter {
    const struct plan *plan;
    VEC(struct fact) sections[SECTION_COUNT];
};

void perimeter_add(struct perimeter *perimeter, enum section section, struct fact fact);
/* The origin of the last line that set an option; NULL if none did. */
const char *perimeter_origin(const struct perimeter *perimeter, const char *option);

void perimeter_add_network(struct perimeter *perimeter);
void perimeter_add_push(struct perimeter *perimeter);
void perimeter_add_files(struct perimeter *perimeter);
