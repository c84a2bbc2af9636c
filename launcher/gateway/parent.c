/* SPDX-License-Identifier: MIT */
#include "gateway/parent.h"

#include <unistd.h>

#include "base/ids.h"
#include "base/text.h"
#include "proto/gateway_link.h"

static struct gateway_link parent;
static void (*pass_on)(const struct gateway_message *message, int fd);
static struct ids asked;
/* These questions wait while GATEWAY_MAX_QUESTIONS others are unanswered. */
static struct parent_question *first_waiting;
static struct parent_question **after_waiting = &first_waiting;

static void ask_waiting(void)
{
    while (first_waiting && ids_in_use(&asked) < GATEWAY_MAX_QUESTIONS) {
        struct parent_question *question = first_waiting;
        struct gateway_message message = {.id = ids_take(&asked, question)};

        first_waiting = question->next;
        if (!first_waiting)
            after_waiting = &first_waiting;
        question->compose(question, &message);
        parent_send(&message);
    }
}

void parent_ask(struct parent_question *question)
{
    question->next = NULL;
    *after_waiting = question;
    after_waiting = &question->next;
    ask_waiting();
}

static void on_message(struct gateway_link *link, const struct gateway_message *message, int fd)
{
    (void)link;
    if (message->type != GATEWAY_ANSWER && message->type != GATEWAY_ROUTE &&
        message->type != GATEWAY_PROBED && message->type != GATEWAY_RECORDS) {
        pass_on(message, fd);
        return;
    }
    struct parent_question *question = ids_owner(&asked, message->id);
    autoclose int file = fd;
    if (!question)
        return;
    ids_release(&asked, message->id);
    question->file = file;
    question->answered(question, message);
    ask_waiting();
}

static void on_end(struct gateway_link *link)
{
    (void)link;
    _exit(0);
}

void parent_open(int socket, void (*received)(const struct gateway_message *message, int fd))
{
    pass_on = received;
    parent = (struct gateway_link){.received = on_message, .ended = on_end};
    gateway_link_open(&parent, socket);
}

void parent_flush(void)
{
    msgq_flush(&parent.queue);
}

void parent_send(const struct gateway_message *message)
{
    gateway_link_send(&parent, message, -1);
}

void parent_refused(enum gateway_refusal refusal, struct address address, uint16_t port,
                    const char *name)
{
    struct gateway_message message = {
        .type = GATEWAY_REFUSED, .detail = refusal, .address = address, .port = port};

    string_copy(message.name, sizeof(message.name), name ? name : "");
    parent_send(&message);
}

bool parent_is_congested(void)
{
    return msgq_backlog(&parent.queue) >= MSGQ_CONGESTED;
}

bool parent_is_flushed(void)
{
    return msgq_backlog(&parent.queue) == 0;
}

bool parent_awaits_answers(void)
{
    return ids_in_use(&asked) > 0;
}
