/* SPDX-License-Identifier: MIT */
/*
 * --ask: the questions that held connections wait on. Connections to one host and port share a
 * question. Each question and its end become a line of JSON for `watch`.
 */
#pragma once

#include "base/text.h"
#include "policy/policy.h"

#define ASK_UNANSWERED "nobody answered --ask"
#define ASK_DECLINED "the user said no"

enum {
    ASK_SECONDS = 60,
    ASK_MAX_HELD = 32,
    ASK_MAX_MISSED = 8,
};

/* Calls back, with a `refusal` of NULL for "this once", when a question is settled. */
void ask_init(const struct policy *policy, void (*settled)(unsigned question, const char *refusal));

/*
 * Tells of each question that a connection waits on, and of its end. `opened` returns whether the
 * user can answer there.
 */
void ask_listen(bool (*opened)(unsigned question, const char *subject, const char *rule),
                void (*closed)(unsigned question));

/* The question for `to`, or else 0 and the reason for a refusal. */
unsigned ask_about(struct destination to, const char **refusal);
/* Asks, for the next try's sake, about a connection to a port on which none can be held. */
void ask_about_missed(struct destination to);
/* "No" stands for the rest of the run. False if the question is no longer open. */
bool ask_answer(unsigned question, bool once);
/* Drops the questions that the policy now answers. It does not call back. */
void ask_policy_changed(void);
/* Adds the lines that bring a new watcher up to date. */
void ask_replay(struct text *out);
size_t ask_held_count(void);
