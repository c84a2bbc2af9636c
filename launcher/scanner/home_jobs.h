/* SPDX-License-Identifier: MIT */
/* The scanner's jobs on the files of a home. See proto/home_proto.h. They open no file. */
#pragma once

#include "base/reader.h"
#include "proto/fdpass.h"

void home_jobs_file(struct reader *request, const struct fdpass_fds *fds);
