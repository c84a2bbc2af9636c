/* SPDX-License-Identifier: MIT */
/* The jobs of proto/token_proto.h. */
#pragma once

#include "base/reader.h"
#include "proto/fdpass.h"

void tokens_job(struct reader *request, const struct fdpass_fds *fds);
void find_untracked_job(struct reader *request, const struct fdpass_fds *fds);
void find_ignored_job(struct reader *request, const struct fdpass_fds *fds);
