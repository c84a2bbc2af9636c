/* SPDX-License-Identifier: MIT */
/* Compares held paths with the host. See proto/held_proto.h. */
#pragma once

#include "proto/fdpass.h"
#include "proto/record.h"

void held_job(struct reader *request, const struct fdpass_fds *fds);
