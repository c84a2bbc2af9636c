/*
 * A connection takes two descriptors, and some machines allow a process too few for
 * GATEWAY_MAX_CONNECTIONS. Only there, a gateway that is filling up forks, and leaves the
 * connections that it already relays to the child: an overflow. The supervisor still talks to the
 * gateway alone.
 */
#pragma once

#include "base/memory.h"
#include "proto/gateway_proto.h"

typedef VEC(int) overflow_fds;

struct overflow;

struct overflow_roles {
    /* In the overflow, once: it has an empty event loop, and only the descriptors that it was left.
     */
    void (*begin)(void);
    /* In the overflow, for GATEWAY_CUT, GATEWAY_CLEARED and GATEWAY_FINISH. */
    void (*ordered)(const struct gateway_message *message, int fd);
    /* In the gateway, for each GATEWAY_CLOSED. */
    void (*closed)(const struct gateway_message *message);
};

/* Call before confinement. Returns whether overflowes may be needed on this machine. */
bool overflow_init(void);
/* Tells of each new descriptor, whose number shows how full the table is. */
void overflow_note(int fd);
/* NULL unless the table has been nearly full since the last call, and a place is free. */
struct overflow *overflow_wanted(void);
/* Forks, unless that fails or `fds`, two for each connection, are too few to be worth it. */
bool overflow_open(struct overflow *overflow, const overflow_fds *fds,
                   const struct overflow_roles *roles);

void overflow_order(struct overflow *overflow, enum gateway_type type, uint32_t id);
void overflow_finish_all(void);
/* Call before each loop_turn(). */
void overflow_flush_all(void);
bool overflow_any_open(void);
