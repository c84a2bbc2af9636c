/* SPDX-License-Identifier: MIT */
/* Decides on the box's connections, and keeps each from the gateway's PROBE or DIAL to CLOSED. */
#pragma once

#include "policy/policy.h"
#include "proto/gateway_link.h"

void outbound_init(const struct policy *policy, struct gateway_link *gateway);

/* Each takes one of the gateway's messages. False if it breaks the protocol. */
bool outbound_probe(const struct gateway_message *message);
void outbound_unused(const struct gateway_message *message);
bool outbound_classify(const struct gateway_message *message);
bool outbound_refused(const struct gateway_message *message);
bool outbound_dial(const struct gateway_message *message);
bool outbound_host_found(const struct gateway_message *message);
bool outbound_closed(const struct gateway_message *message);
void outbound_lost(const struct gateway_message *message);

/* Cuts what the policy no longer allows. */
void outbound_policy_changed(void);
/* The box has ended: refuses what is held, and holds no more. */
void outbound_release_held(void);
/* The gateway has gone, so no DIAL will come for the connections that probes made. */
void outbound_drop_spares(void);
/* The gateway and the inspector have gone: gives up what is left. */
void outbound_finish(void);
