/* How the scanner gives up its rights, in two stages. Each dies on failure. */
#pragma once

#include "proto/fdpass.h"

/* From here on the process can read files and answer on its socket, and do nothing else. */
void confine_scanner(bool as_owner);
/* From here on it can open only what lies beneath these, if the kernel has Landlock. */
void confine_reading(const struct fdpass_fds *roots);
