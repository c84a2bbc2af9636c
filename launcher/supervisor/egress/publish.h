/* SPDX-License-Identifier: MIT */
/* --publish: relays connections from the host's loopback to the box's. It reads none of it. */
#pragma once

#include "policy/policy.h"

/*
 * Takes the host's ports; or dies. A line of a policy file serves many boxes, so if its port is
 * busy it gets a free one, and the user is told. From then on `policy->published` is what is open.
 */
void publish_open(struct policy *policy);
/* Publishes one more port, and logs that. Publishing the same again changes nothing. */
bool publish_add(struct publication wanted, struct error *error);
/* The same, on the first free port from `wanted->host_port` up, which is stored there. */
bool publish_add_nearby(struct publication *wanted, struct error *error);
/* Whether that port of the host's is published. */
bool publish_has(uint16_t host_port);
/* Whether that port of the box's is. */
bool publish_reaches(uint16_t port);
/* Gives the host's port back. Connections that are open stay so. */
void publish_withdraw(uint16_t host_port);
/* The box has ended: takes no more connections. Each closes after the box's last byte. */
void publish_drain(void);
bool publish_any_open(void);
/* Resets what is still open, and reports what is lost. */
void publish_cut_all(void);
