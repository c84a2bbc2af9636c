/* SPDX-License-Identifier: MIT */
/* The gateway's link to the supervisor. In an overflow process it leads to the gateway. */
#pragma once

#include "proto/gateway_proto.h"

/* A LOOKUP, PROBE or CLASSIFY message. It cannot be cancelled, so keep it until it is answered. */
struct parent_question {
    /* Fills in every field but the id, just before the question is sent. */
    void (*compose)(struct parent_question *question, struct gateway_message *message);
    void (*answered)(struct parent_question *question, const struct gateway_message *answer);
    int file;                     /* while `answered` runs: what came with the answer, or -1 */
    struct parent_question *next; /* private */
};

/* `received` gets every message but answers, and owns `fd`. The process ends with the link. */
void parent_open(int socket, void (*received)(const struct gateway_message *message, int fd));
/* Call before each loop_turn(). */
void parent_flush(void);

void parent_send(const struct gateway_message *message);
void parent_ask(struct parent_question *question);
/* `name` may be NULL. */
void parent_refused(enum gateway_refusal refusal, struct address address, uint16_t port,
                    const char *name);

/* Whether the supervisor is so far behind that no new work should be taken on. */
bool parent_is_congested(void);
bool parent_is_flushed(void);
bool parent_awaits_answers(void);
