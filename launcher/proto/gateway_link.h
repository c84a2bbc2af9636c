/* SPDX-License-Identifier: MIT */
/*
 * The gateway's protocol on a message queue. Messages are batched, so flush `queue` on each turn.
 */
#pragma once

#include "proto/gateway_proto.h"
#include "proto/msgq.h"

struct gateway_link {
    /* Gets a valid message, and owns `fd`. That is -1 if none came or there was no room for it. */
    void (*received)(struct gateway_link *link, const struct gateway_message *message, int fd);
    /* The peer has gone or broken the protocol. The queue is already closed. */
    void (*ended)(struct gateway_link *link);
    struct msgq queue;
};

/* Takes `socket` and starts receiving, or dies. Set the two callbacks first. */
void gateway_link_open(struct gateway_link *link, int socket);
/* Queues a message, and takes `fd` unless it is -1. */
void gateway_link_send(struct gateway_link *link, const struct gateway_message *message, int fd);
