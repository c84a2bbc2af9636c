/* SPDX-License-Identifier: MIT */
/* The system's helper: one process for each launcher, and a cap on how many a user may have. */
#pragma once

/* Serves the socket that systemd passed, or one of its own, until SIGTERM or SIGINT; or dies. */
void server_run(void);
