/*
 * A connection takes two descriptors, and some machines allow a process too few for
 * WIRE_MAX_CONNECTIONS. Only there, a gateway that is filling up forks, and leaves the connections
 * that it already relays to the child: an annex. The supervisor still talks to the gateway alone.
 */
#pragma once

#include "base/memory.h"
#include "proto/gateway_proto.h"

typedef VEC(int) annex_fds;

struct annex;

struct annex_roles {
    /* In the annex, once: it has an empty event loop, and only the descriptors that it was left. */
    void (*begin)(void);
    /* In the annex, for WIRE_CUT, WIRE_CLEARED and WIRE_FINISH. */
    void (*ordered)(const struct wire_message *message, int fd);
    /* In the gateway, for each WIRE_CLOSED. */
    void (*closed)(const struct wire_message *message);
};

/* Call before confinement. Returns whether annexes may be needed on this machine. */
bool annex_init(void);
/* Tells of each new descriptor, whose number shows how full the table is. */
void annex_note(int fd);
/* NULL unless the table has been nearly full since the last call, and a place is free. */
struct annex *annex_wanted(void);
/* Forks, unless that fails or `fds`, two for each connection, are too few to be worth it. */
bool annex_open(struct annex *annex, const annex_fds *fds, const struct annex_roles *roles);

void annex_order(struct annex *annex, enum wire_type type, uint32_t id);
void annex_finish_all(void);
/* Call before each loop_turn(). */
void annex_flush_all(void);
bool annex_any_open(void);
