/* SPDX-License-Identifier: MIT */
/*
 * Reads the head of an HTTP/1 reply as leniently as curl does, and rewrites it in the usual form,
 * so that the client cannot read it differently. It does no I/O.
 */
#pragma once

#include "inspector/buffer.h"

enum {
    REPLY_HEAD_LIMIT = 300 * 1024, /* curl's */
};

/*
 * If the result is HTTP_COMPLETE, `in` begins with the rewritten head, and `head` points into that.
 * A second call changes nothing. Never HTTP_INCOMPLETE for REPLY_HEAD_LIMIT bytes or more.
 */
enum http_result reply_head_parse(struct buffer *in, struct http_head *head);
