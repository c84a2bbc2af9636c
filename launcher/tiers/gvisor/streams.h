/* SPDX-License-Identifier: MIT */
/*
 * The shim's descriptors 0 to 2, made fit for gVisor. It keeps file offsets of its own, so it
 * would write over what others add to a file; and it turns on O_NONBLOCK, which the caller would
 * share.
 */
#pragma once

#include "proto/fdpass.h"
#include "proto/guest_proto.h"

/* Describes the streams in `setup`, and adds the guest's descriptors to `fds`; or dies. */
void gvisor_streams_lend(struct guest_setup *setup, struct fdpass_fds *fds);
/* The pipe whose contents belong in stream `fd`, or -1. */
int gvisor_streams_pipe(int fd);
/* Copies one chunk from that pipe to the stream. False if the pipe was empty. */
bool gvisor_streams_pump(int fd);
/* Copies the rest once the guest has ended, and restores the flags. */
void gvisor_streams_finish(void);
