/* SPDX-License-Identifier: MIT */
/*
 * Live changes to the rules, one at a time. A change takes effect whole, or fails and leaves the
 * rules as they were. It never waits on the loop and never dies.
 */
#pragma once

#include "policy/policy.h"

/* The caller keeps it, and its strings, until `done` is called. */
struct live_change {
    const char *option; /* "allow", "allow-private" or "deny" */
    const char *rules;
    /* `failure` is NULL if the change is in force. It may be called before the submit returns. */
    void (*done)(struct live_change *change, const struct error *failure);
    bool once; /* see single_use.h */
};

/* An allow lifts an earlier live deny of the same spelling. */
void live_rules_submit(struct live_change *change);
/* Changes wait until this is called. */
void live_rules_start(struct policy *policy);
/* Fails the changes that are waiting, and all later ones. */
void live_rules_finish(void);
