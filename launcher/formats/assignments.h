/* SPDX-License-Identifier: MIT */
/*
 * Visits the named values in JSON, TOML or NAME=VALUE lines, with their places in the file. It
 * accepts any bytes, since a file that its program would refuse may still hold a token. Pure.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct assignment {
    const char *scope; /* the names of the objects around it, each after a line break */
    /* For an item of a list: the option before it, or the NAME of "NAME=..."; otherwise empty. */
    const char *name;
    bool in_list;
    const char *value; /* in the file, without its quotes, and with any escapes */
    size_t length;
};

typedef void assignment_visitor(const struct assignment *assignment, void *context);

void assignments_in_settings(const char *bytes, size_t length, assignment_visitor *visit,
                             void *context);
/* These have the scope "\nenv". A line that is commented out counts too. */
void assignments_in_variables(const char *bytes, size_t length, assignment_visitor *visit,
                              void *context);
