/* SPDX-License-Identifier: MIT */
/* One TCP socket of a relay. Its watch is edge-triggered, so its readiness is recorded here. */
#pragma once

#include <sys/types.h>

#include "base/loop.h"

struct endpoint {
    struct watch watch; /* its fd is -1 until there is a socket */
    bool readable;
    bool writable;
    bool hung_up; /* nothing will come beyond what is queued */
    bool urgent;  /* reads stop at an urgent mark, so a short one proves nothing */
    bool broken;  /* it takes no more bytes */
    bool shut;    /* our FIN is queued or sent */
    bool reset;   /* its own bytes were cut off, not ended */
};

/* Takes `fd`. False if it cannot be watched. The watch's callback must call endpoint_note(). */
bool endpoint_open(struct endpoint *endpoint, int fd);
void endpoint_note(struct endpoint *endpoint, uint32_t events);
/* Requests another event, after all pending ones, if there is more to read. */
void endpoint_yield(struct endpoint *endpoint);

/* As recv(), but any failure other than EAGAIN is noted and gives 0. */
ssize_t endpoint_receive(struct endpoint *endpoint, void *bytes, size_t size, int flags);
/* These take note of errno after a read or a write has failed. */
void endpoint_read_failed(struct endpoint *endpoint);
void endpoint_write_failed(struct endpoint *endpoint);

/* Ends the output, after what was written. */
void endpoint_shut(struct endpoint *endpoint);
/* Acts as if the peer had reset: what is queued can still be read. */
void endpoint_note_reset(struct endpoint *endpoint);
/* How many written bytes the kernel has not sent yet or, if the socket is broken, never will. */
size_t endpoint_unsent(const struct endpoint *endpoint);
/* Whether bytes that were written still wait in the kernel for the peer to make room. */
bool endpoint_has_unsent(const struct endpoint *endpoint);
bool endpoint_has_unread(const struct endpoint *endpoint);
void endpoint_reset_on_close(int fd);
