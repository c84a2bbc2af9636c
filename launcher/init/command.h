/* SPDX-License-Identifier: MIT */
/* Executes the command, which is the last step of a start. */
#pragma once

/* Becomes the command, or says why not and exits with 125, 126 or 127. */
_Noreturn void command_exec(const char *folder, char **argv, char **environment);
