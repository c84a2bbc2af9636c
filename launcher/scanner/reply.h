/* SPDX-License-Identifier: MIT */
/* The scanner's answer to the current job. A job that cannot go on calls die(). */
#pragma once

#include "base/report.h"
#include "proto/scanner_proto.h"

/* Queues a record. */
void reply_add(const struct record_type *type, const void *record);
/* Queues records that record_add() has made. */
void reply_add_records(const struct text *records);
/* Sends what is queued, so that it counts even if the job then runs out of time. */
void reply_flush(void);
/* Ends the job. `failure` is NULL if it was completed. */
void reply_end(const struct error *failure);
/* Asks agentjail, and waits. The caller owns the answer, which is NULL for no. */
char *reply_ask(const struct scanner_question *question);
/* Waits for the next `length` bytes from agentjail. The caller owns them. */
char *reply_receive(size_t length);
