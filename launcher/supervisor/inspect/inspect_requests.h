/* SPDX-License-Identifier: MIT */
/*
 * The inspected connections, as the supervisor knows them: it decides on and logs their requests.
 */
#pragma once

#include "policy/policy.h"
#include "policy/ruleset.h"
#include "proto/inspector_proto.h"

/* The owner of a connection keeps this until `closed` is called. */
struct inspected {
    /* `sent` counts the bytes that left for the server. `fault` is that of INSPECTOR_CLOSED. */
    void (*closed)(struct inspected *inspected, enum inspector_fault fault, uint64_t sent);
    /* The server has reset. The client's socket stays open until it is shut. */
    void (*reset)(struct inspected *inspected);
    uint32_t id;
};

/* Gives `owner` the id of a new connection. `rules` are consulted afresh for each request. */
void inspect_requests_open(const struct policy *policy, struct destination to,
                           const struct verdict *verdict, struct inspected *owner);
/* Tells the inspector that what is queued on the server's socket ends in a reset. */
void inspect_requests_note_reset(uint32_t id);
/* These have the inspector end connections at once. It still reports on them. */
void inspect_requests_cut(uint32_t id);
void inspect_requests_cut_all(void);
/* Handles a message from the inspector. False if it breaks the protocol. */
bool inspect_requests_receive(const struct inspector_message *message);
bool inspect_requests_any_open(void);
/* Logs the requests that will get no response now. */
void inspect_requests_close_all(void);
