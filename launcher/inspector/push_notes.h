/* SPDX-License-Identifier: MIT */
/* The confined side of the notes about a push (proto/push_proto.h). The ssh relay uses it too. */
#pragma once

#include "formats/git/git_push.h"
#include "proto/push_proto.h"

typedef void push_note_sender(const void *context, struct inspector_message note);

/* Describes a complete or a malformed push to the supervisor. */
void push_notes_send(const struct git_push *push, push_note_sender *send, const void *context);
/* Takes one note of the answer. True if it is the last, whose `status` allows the push. */
bool push_notes_take(struct git_push *push, const struct inspector_message *note);
