/* Holds a box still while the supervisor is suspended. */
#pragma once

#include <sys/types.h>

/* Returns once every process below `init` has been told to stop. */
void freezer_hold(pid_t init);
void freezer_release(void);
