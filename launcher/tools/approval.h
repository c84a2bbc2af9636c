/* SPDX-License-Identifier: MIT */
/*
 * What `trust` approves in a workspace: its policy file, and the claims, which are what the
 * project's settings say about each agent's own sandbox. Each is read once, so the record holds
 * exactly what the user was shown. Every function dies if it fails.
 */
#pragma once

#include "base/text.h"

struct approval_line {
    char *text;
    size_t number; /* in the policy file; 0 for a claim */
    bool is_new;   /* an earlier approval does not have it */
};

typedef VEC(struct approval_line) approval_lines;

/* Zero it and set `workspace`. It lasts as long as the process. */
struct approval {
    const char *workspace;
    bool has_policy;
    struct text policy;
    approval_lines lines; /* without blank ones, which could push the others off the screen */
    approval_lines claims;
};

void approval_read_policy(struct approval *approval);
/* Refuses a policy file that would stop every run. */
void approval_check_policy(const struct approval *approval);
void approval_read_claims(struct approval *approval);
/* Whether all of it has been approved before. */
bool approval_is_recorded(const struct approval *approval);
void approval_record(const struct approval *approval);

/* Each withdraws one of the two approvals, and returns false if there was none. */
bool approval_revoke_policy(const char *workspace);
bool approval_revoke_claims(const char *workspace);
