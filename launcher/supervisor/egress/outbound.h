/* The box's connections, from the gateway's DIAL to its CLOSED: each judged, logged and made. */
#pragma once

#include "proto/msgq.h"
#include "policy/policy.h"

void outbound_init(const struct policy *policy, struct link *gateway);

/* Each takes one of the gateway's messages. False if it breaks the protocol. */
bool outbound_classify(const struct wire_message *message);
bool outbound_dial(const struct wire_message *message);
bool outbound_claim(const struct wire_message *message);
bool outbound_closed(const struct wire_message *message);
void outbound_lost(const struct wire_message *message);

/* Cuts what the policy no longer allows. */
void outbound_policy_changed(void);
/* The box has ended: refuses what is held, and holds no more. */
void outbound_release_held(void);
/* What is lost from now on is lost because the run is ending. */
void outbound_give_up(void);
/* The gateway and the inspector have gone: gives up what is left. */
void outbound_finish(void);
