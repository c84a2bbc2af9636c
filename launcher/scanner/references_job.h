/* SPDX-License-Identifier: MIT */
/* The job SCANNER_REFERENCES. See proto/references_proto.h. */
#pragma once

#include "base/reader.h"
#include "proto/fdpass.h"

void references_job(struct reader *request, const struct fdpass_fds *fds);
