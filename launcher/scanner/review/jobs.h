/* SPDX-License-Identifier: MIT */
/* The scanner's jobs for stored changes. proto/review_proto.h lists their records. */
#pragma once

#include "base/reader.h"
#include "proto/fdpass.h"

void review_job_start(struct reader *request, const struct fdpass_fds *fds);
void review_job_compare(struct reader *request, const struct fdpass_fds *fds);
void review_job_read(struct reader *request, const struct fdpass_fds *fds);
