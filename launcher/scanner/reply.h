/* The scanner's answer to the current job. A job that cannot go on calls die(). */
#pragma once

#include "base/report.h"
#include "proto/record.h"

/* Queues a record. */
void reply_add(const struct record_type *type, const void *record);
/* Sends what is queued, so that it counts even if the job then runs out of time. */
void reply_flush(void);
/* Ends the job. `failure` is NULL if it was completed. */
void reply_end(const struct error *failure);
