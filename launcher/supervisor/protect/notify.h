/* Tells the guard that an entry of some watched folder came or went. */
#pragma once

#include <stdbool.h>

/* `changed` is called from the loop, and may be called for nothing. */
void notify_start(void (*changed)(void));
/* Watches the nearest folder above `path` that exists. True if it was not watched before. */
bool notify_above(const char *path);
