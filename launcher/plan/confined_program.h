/* SPDX-License-Identifier: MIT */
/* Runs another program, such as diff or git, on what a box wrote. */
#pragma once

#include "base/child.h"

/* What the program may read, besides the descriptors that it is given. */
enum program_reads {
    READS_LIBRARIES,  /* itself and the system's libraries; for one whose output is used */
    READS_EVERYTHING, /* only for one whose output is discarded */
};

/* As child_run(), under Landlock and a filter that lets it change nothing and dial nothing. */
int confined_program_run(struct child child, enum program_reads reads, struct error *error);
