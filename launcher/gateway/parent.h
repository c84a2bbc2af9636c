/* The gateway's end of its conversation with the supervisor. */
#pragma once

#include "proto/gateway_proto.h"

/* A LOOKUP or CLASSIFY. It cannot be withdrawn: its owner keeps it until it is answered. */
struct question {
    /* Fills in all but the id. It is called when the question's turn has come. */
    void (*compose)(struct question *question, struct gateway_message *message);
    void (*answered)(struct question *question, const struct gateway_message *answer);
    struct question *next; /* the uplink's own */
};

/* `received` gets every message but answers, and owns `fd`. The process ends with the link. */
void uplink_open(int socket, void (*received)(const struct gateway_message *message, int fd));
/* Call before each loop_turn(). */
void uplink_flush(void);

void uplink_send(const struct gateway_message *message);
void uplink_ask(struct question *question);
/* `name` may be NULL. */
void uplink_refused(enum gateway_refusal refusal, struct address address, uint16_t port,
                    const char *name);

/* Whether the supervisor is so far behind that no new work should be taken on. */
bool uplink_is_congested(void);
bool uplink_is_flushed(void);
bool uplink_awaits_answers(void);
