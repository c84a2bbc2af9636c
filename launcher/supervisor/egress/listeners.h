/* SPDX-License-Identifier: MIT */
/*
 * The sockets on which the gateway meets the box's connections.
 *
 * The box's own servers share the port space. So from port 1024 up, a rule with one name or address
 * gets a listener on just that address, and only the others take the whole port.
 */
#pragma once

#include "policy/policy.h"

enum {
    LISTENERS_MAX = 4096,
};

/* `opened` gets each listener, and owns it. */
void listeners_init(bool ipv6, void (*opened)(int fd));
/* For the start of a run: opens the listeners that the rules need; or dies. */
void listeners_open(const struct policy *policy);

/* Whether a connection to that port of the box's loopback would reach the gateway. */
bool listeners_hold_loopback(uint16_t number);
/* Whether a connection to that address and port reaches the gateway now. */
bool listeners_catch(const struct policy *policy, struct address address, uint16_t number);

/* A live change takes these steps instead, and ends with listeners_settle() even if one fails. */

/* Works out which listeners the rules still need. */
bool listeners_plan(const struct policy *policy, struct error *error);
/* The family of the next of them, or AF_UNSPEC when all are bound. */
int listeners_next_family(void);
/*
 * Makes that listener from a socket of the box's network, which it takes; -1 is a failure in errno.
 */
bool listeners_bind(int socket, struct error *error);
/* Hands over the listeners that were bound, or unless `keep` closes them. */
void listeners_settle(bool keep);
