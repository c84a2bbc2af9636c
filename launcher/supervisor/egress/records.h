/* SPDX-License-Identifier: MIT */
/*
 * SRV and TXT records, which come from the host's resolver. The supervisor passes its reply to the
 * gateway unread.
 */
#pragma once

#include "proto/gateway_link.h"
#include "supervisor/events/event.h"

/* Logs `allowed`, then looks up its host and answers the LOOKUP `question`. */
void records_answer(struct gateway_link *gateway, const struct gateway_message *question,
                    struct event *allowed);
/* The box has ended: fails the lookups that are waiting, and any later one. */
void records_finish(void);
