/* SPDX-License-Identifier: MIT */
/*
 * The commands that begin a push (git's receive-pack protocol), and the report that refuses them.
 * The pack that follows them is never read: it can change no ref.
 */
#pragma once

#include "base/text.h"

enum {
    GIT_PUSH_LIMIT = 1 << 20, /* bytes before the pack */
    GIT_PUSH_MAX_COMMANDS = 1000,
    GIT_PUSH_MAX_REF = 1024,
    GIT_PUSH_ID_SIZE = 65,
};

struct git_push_command {
    char old_id[GIT_PUSH_ID_SIZE];
    char new_id[GIT_PUSH_ID_SIZE];
    char *ref;    /* valid by git-check-ref-format(1) */
    char *reason; /* the caller's reason for refusing it, or NULL; it is freed with the push */
};

/* Empty when zeroed. */
struct git_push {
    VEC(struct git_push_command) commands;
    size_t length; /* of the commands, with the flush that ends them */
    bool complete;
    bool side_band;
    bool wants_report;
    bool has_options;  /* `git push -o` */
    const char *fault; /* why it is malformed */
};

enum git_push_result {
    GIT_PUSH_COMPLETE,
    GIT_PUSH_INCOMPLETE, /* never for GIT_PUSH_LIMIT bytes or more */
    GIT_PUSH_MALFORMED,
};

#define autopush __attribute__((cleanup(git_push_free)))
void git_push_free(struct git_push *push);

/* Parses what `bytes` begin with. A later call, with those bytes and more, goes on from there. */
enum git_push_result git_push_parse(const char *bytes, size_t length, struct git_push *push);
/* Adds the reply by which a server refuses each command for its `reason`, or all for `fault`. */
void git_push_refuse(const struct git_push *push, struct text *reply);
