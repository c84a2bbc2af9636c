/* SPDX-License-Identifier: MIT */
/* Puts the refusal of a lookup or a connection into words, and emits it. */
#pragma once

#include "policy/decide.h"
#include "supervisor/events/event.h"

/*
 * The policy refuses `to`. `known` holds what else the caller knows: `udp`, `reason`, `comm`,
 * `pid`, and for a lookup its `kind`. True if the rule that is suggested for it is @npm.
 */
bool refuse_destination(const struct policy *policy, struct destination to, struct event known);
/*
 * Nothing listens on this port of the box's localhost. That is a refusal if the host has a server.
 */
void refuse_closed_port(const struct policy *policy, struct destination to);
/* The gateway refuses a connection's bytes. `claimed` may be empty. */
void refuse_bytes(const struct policy *policy, struct destination to, enum gateway_refusal why,
                  const char *claimed);
/* A connection names a denied host. `claimed` is empty if the name was unreadable. */
void refuse_claim(struct destination to, const char *claimed, const struct rule *denial);
/* An allowed name resolves to an address that may not be dialled. */
void refuse_resolved(struct destination to, struct address address,
                     const struct objection *objection, bool muted);
