/* SPDX-License-Identifier: MIT */
/* Lists the names that a snapshot covers. See proto/tree_proto.h. */
#pragma once

#include "base/reader.h"
#include "proto/fdpass.h"

void tree_job(struct reader *request, const struct fdpass_fds *fds);
