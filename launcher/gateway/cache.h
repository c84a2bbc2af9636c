/* SPDX-License-Identifier: MIT */
/* Caches the supervisor's positive answers in tables of a fixed size. */
#pragma once

#include "proto/gateway_proto.h"

/* Each gives the remembered ANSWER or ROUTE, valid until the next change, or NULL. */
const struct gateway_message *cache_answer(const char *name);
const struct gateway_message *cache_route(struct address address, uint16_t port);

/* These ignore a refusal, since the supervisor logs one only when it is asked. */
void cache_put_answer(const char *name, const struct gateway_message *answer);
void cache_put_route(struct address address, uint16_t port, const struct gateway_message *route);

void cache_forget(void);
