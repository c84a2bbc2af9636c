/* SPDX-License-Identifier: MIT */
/* The keys that say where the rest of an agent's setup is. See options.c for their form. */
#pragma once

#include "base/reference.h"
#include "policy/policy.h"

enum setup_key {
    SETUP_FOLLOW,
    SETUP_FOLLOW_KEY,
    SETUP_HISTORY,
    SETUP_ROOT_OWNED,
    SETUP_SAFETY_KEY,
};

/* A line's value, cut at its keywords. A clause that it lacks is NULL. */
struct setup_line {
    char *head;
    const char *as, *in, *with, *by; /* these point into `head`'s memory */
};

#define autosetup __attribute__((cleanup(agent_setup_free)))

/* Only checks the line. The plan and the home read it with agent_setup_read(). */
value_parser agent_setup_check;
/* False if the line has another key. */
bool agent_setup_read(const struct line *line, enum setup_key key, struct setup_line *parts);
void agent_setup_free(struct setup_line *parts);
/* ROLE_UNKNOWN if there is none of that name. */
enum reference_role agent_setup_role(const char *name);
