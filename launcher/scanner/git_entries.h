/* SPDX-License-Identifier: MIT */
/* The job that parses one git config. See proto/git_config_proto.h. */
#pragma once

#include "base/reader.h"
#include "proto/fdpass.h"

void git_entries_job(struct reader *request, const struct fdpass_fds *fds);
