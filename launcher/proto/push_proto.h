/* SPDX-License-Identifier: MIT */
/*
 * The notes (INSPECTOR_NOTE) by which the supervisor judges a push. They go to and from the
 * inspector's filter for HTTP, and the relay for ssh. A note's `flags` holds its kind.
 *
 * A push goes:    REF for each command, END  >  if it is refused, REASON for each; VERDICT.
 * A relay goes:   REQUEST  >  START, REFUSE or DIRECT;  a push, if it is one;  ENDED  >  STATUS.
 */
#pragma once

#include "proto/inspector_proto.h"

enum {
    PUSH_MAX_REFS = 1000,
    RELAY_BOX_FD = 4, /* where the relay finds the box; the supervisor is at HELPER_FD */
};

enum push_note {
    /* To the supervisor. */
    PUSH_REF = 1,   /* texts: the name in Base64, the old id and the new one */
    PUSH_END,       /* status: whether it has push options */
    PUSH_MALFORMED, /* in place of both, with no answer. text: why */
    PUSH_REQUEST,   /* port or 0; status: protocol version 2. texts: [USER@]HOST, the command */
    PUSH_SENT,      /* sent: the bytes that went to ssh */
    PUSH_ENDED,     /* ssh's output has ended. sent: its length */

    /* From the supervisor. */
    PUSH_REASON,  /* text */
    PUSH_VERDICT, /* status: whether it is allowed */
    PUSH_START,   /* status: whether it is a push. Descriptors: ssh's input, output and errors. */
    PUSH_REFUSE,  /* text */
    PUSH_DIRECT,  /* the box may reach that host with its own ssh */
    PUSH_STATUS,  /* status: ssh's. text: a hint, if any */
};

/* Where a box reaches the relay, in its run folder. */
#define PUSH_SOCKET_NAME "git-ssh"
