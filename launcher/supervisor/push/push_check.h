/* SPDX-License-Identifier: MIT */
/* Judges and logs the refs of one push, as a confined process reports them (proto/push_proto.h). */
#pragma once

#include "plan/remote.h"
#include "proto/push_proto.h"
#include "supervisor/events/spool.h"

struct pushed_ref {
    char *name;
    char *old_id;
    char *new_id;
    char *objection;
};

/* Zero it, and set the first group. */
struct push_check {
    const struct policy *policy;
    const struct remote *remote;
    void (*send)(struct push_check *check, struct inspector_message note);

    VEC(struct pushed_ref) refs;
    bool complete;
    bool allowed;
    struct receipt receipt;
};

/* Takes a PUSH_REF, PUSH_END or PUSH_MALFORMED. False if it breaks the protocol. */
bool push_check_take(struct push_check *check, const struct inspector_message *note);
void push_check_end(struct push_check *check);
