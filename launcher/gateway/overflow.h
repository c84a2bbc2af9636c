/* SPDX-License-Identifier: MIT */
/*
 * A connection takes two descriptors, and some machines allow a process too few for
 * GATEWAY_MAX_CONNECTIONS. On those, a gateway that is running out forks an overflow process, which
 * takes over the established connections. The supervisor still talks only to the gateway.
 */
#pragma once

#include "base/memory.h"
#include "proto/gateway_proto.h"

typedef VEC(int) overflow_fds;

struct overflow;

struct overflow_callbacks {
    /* Runs once in the overflow process, which has an empty loop and only the given descriptors. */
    void (*begin)(void);
    /* Runs in the overflow process for each message from the gateway. */
    void (*received)(const struct gateway_message *message, int fd);
    /* Runs in the gateway for each GATEWAY_CLOSED. */
    void (*closed)(const struct gateway_message *message);
};

/* Call before confinement. Returns whether overflows may be needed on this machine. */
bool overflow_init(void);
/* Call it for each new descriptor, whose number shows how full the table is. */
void overflow_note(int fd);
/* Returns a free slot if the table has been nearly full since the last call, or else NULL. */
struct overflow *overflow_wanted(void);
/* Forks, unless that fails or `fds`, two for each connection, are too few to be worth it. */
bool overflow_open(struct overflow *overflow, const overflow_fds *fds,
                   const struct overflow_callbacks *callbacks);

void overflow_send(struct overflow *overflow, enum gateway_type type, uint32_t id);
void overflow_finish_all(void);
/* Call before each loop_turn(). */
void overflow_flush_all(void);
bool overflow_any_open(void);
