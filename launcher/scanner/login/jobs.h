/* SPDX-License-Identifier: MIT */
/* The scanner's jobs on logins. See proto/login_proto.h. */
#pragma once

#include "base/reader.h"
#include "proto/fdpass.h"

void login_job_compare(struct reader *request, const struct fdpass_fds *fds);
void login_job_brokered(struct reader *request, const struct fdpass_fds *fds);
