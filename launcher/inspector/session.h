/* SPDX-License-Identifier: MIT */
/* The inspected connections: opening them, driving them and ending them. */
#pragma once

#include "proto/fdpass.h"
#include "proto/inspector_proto.h"

/* Handles INSPECTOR_CONNECTION, and takes its descriptors. */
void session_open(const struct inspector_message *message, struct fdpass_fds *fds);
/* Handles INSPECTOR_VERDICT. */
void session_apply_verdict(const struct inspector_message *verdict);
/* Handles INSPECTOR_NOTE. */
void session_apply_note(const struct inspector_message *note, struct fdpass_fds *fds);
/* These handle INSPECTOR_RESET, INSPECTOR_CUT and INSPECTOR_FINISH. */
void session_note_reset(uint64_t id);
void session_cut(uint64_t id);
void session_finish_all(void);
