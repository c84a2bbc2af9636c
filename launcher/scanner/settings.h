/* SPDX-License-Identifier: MIT */
/* The job SCANNER_SETTINGS. See proto/settings_proto.h. */
#pragma once

#include "base/reader.h"
#include "proto/fdpass.h"

void settings_job(struct reader *request, const struct fdpass_fds *fds);
