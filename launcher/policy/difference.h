/* SPDX-License-Identifier: MIT */
/*
 * The ways in which a box will differ from the user's own shell. Any code that loads the policy or
 * makes the plan records them here. `explain` lists them all under "Left out".
 */
#pragma once

#include "base/report.h"

enum difference_level {
    DIFFERENCE_LISTED, /* only `explain` shows it */
    DIFFERENCE_WARNS,  /* a run also reports it at the start */
    DIFFERENCE_STOPS,  /* going on would send data to another party, or drop a safety setting */
};

/* It lasts as long as the process. */
struct difference {
    enum difference_level level;
    char *subject; /* a variable's name, an absolute path or a setting's key */
    char *what;    /* a sentence that names the subject and can stand alone */
    char *fix;
};

typedef VEC(struct difference) differences;

/*
 * Records one, copying the strings, and returns at every level. A repeated `what` is ignored. No
 * text may hold a variable's or a setting's value, other than a host's name or a path.
 */
void difference_add(enum difference_level level, const char *subject, struct error what,
                    const char *fix, ...) PRINTF_LIKE(4, 5);
const differences *difference_list(void);
/* Reports those that a run reports, and dies if one stops it. Later ones are reported at once. */
void difference_announce(void);

/* The `detail` of the options that say what a box would miss. plan/left_out.c reads their lines. */
enum difference_line {
    DIFFERENCE_LINE_LISTS,
    DIFFERENCE_LINE_WARNS,
    DIFFERENCE_LINE_NAMED,
};

struct policy;
struct line;

/* Only checks one of those lines. */
bool difference_check_line(struct policy *policy, const struct line *line, struct error *error);
