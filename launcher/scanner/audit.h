/* SPDX-License-Identifier: MIT */
/* The jobs that find what a mount could not prevent. See proto/audit_proto.h. */
#pragma once

#include "base/reader.h"
#include "proto/fdpass.h"

/* Records how things stand before the command starts. */
void audit_baseline_job(struct reader *request, const struct fdpass_fds *fds);
/* Compares them with that once the box has ended. */
void audit_job(struct reader *request, const struct fdpass_fds *fds);
