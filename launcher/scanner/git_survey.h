/* SPDX-License-Identifier: MIT */
/* The jobs that read git's files for the plan. See proto/audit_proto.h. */
#pragma once

#include "base/reader.h"
#include "proto/fdpass.h"

void git_locate_job(struct reader *request, const struct fdpass_fds *fds);
void git_survey_job(struct reader *request, const struct fdpass_fds *fds);
