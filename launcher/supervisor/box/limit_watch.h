/* Keeps --timeout, and tells the user and the log when a limit has ended something. */
#pragma once

#include "policy/policy.h"

/* As the command starts. The timeout goes on to bound the waits of the exit. */
void limit_watch_start(const struct policy *policy);
/* Once the box has ended with `status`, and before limit_group_close(). */
void limit_watch_finish(int status);
