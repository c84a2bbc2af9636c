/* SPDX-License-Identifier: MIT */
/* One connection of the box: its state, its lines in the log, and the ways in which it ends. */
#pragma once

#include "policy/decide.h"
#include "policy/proxy_route.h"
#include "proto/gateway_link.h"
#include "supervisor/egress/dial.h"
#include "supervisor/egress/resolve.h"
#include "supervisor/egress/upstream.h"
#include "supervisor/events/log.h"
#include "supervisor/inspect/inspect.h"

#define RUN_ENDED "the run ended first"

enum outbound_stage {
    STAGE_HELD,
    STAGE_RESOLVING,
    STAGE_DIALLING,
    STAGE_SPARE, /* a probe has connected, and its socket waits for a DIAL */
    STAGE_OPEN,
    STAGE_CUT,
    STAGE_CLOSED, /* by the gateway, which may use the id again; another helper still has it */
};

struct outbound {
    const struct policy *policy;
    uint32_t id; /* the gateway's for a connection, and our own for a probe */
    enum outbound_stage stage;
    struct destination to;
    enum gateway_check passed;
    struct verdict verdict;
    unsigned question;
    bool granted; /* by the user, for this once */
    bool logged;  /* its connect line is written */
    struct receipt receipt;
    const struct proxy *proxy; /* NULL for a direct connection */
    struct tunnel *tunnel;     /* likewise */
    bool proxy_has_reset;
    struct resolve_request request;
    struct dial dial;
    char *claimed; /* the host that its bytes last named, or NULL */
    uint16_t claimed_port;

    bool is_probe;
    uint32_t probe_id; /* the gateway's */
    int spare;
    struct timer expiry;

    struct inspected inspected; /* `closed` is set while the inspector has the connection */
    uint64_t bytes_out;
    uint64_t bytes_in;
    uint64_t most_sent; /* the bytes that a later helper could send, if it failed */
    const char *error;
    bool lost;
};

/* `forget` is called for each connection just before it is freed. */
void outbound_state_init(struct gateway_link *gateway, void (*forget)(struct outbound *outbound));
struct outbound *outbound_create(const struct policy *policy, struct destination to,
                                 enum gateway_check passed);
void outbound_destroy(struct outbound *outbound);
/* NULL where only a proxy knows it, or the name was never resolved. */
const struct address *outbound_address(const struct outbound *outbound);

struct event outbound_event(const struct outbound *outbound, enum event_kind kind);
void outbound_emit_connect(struct outbound *outbound, bool already_logged);
void outbound_report_dropped(const struct outbound *outbound, const char *cause);

void outbound_answer_probe(uint32_t id, enum gateway_port state);
void outbound_answer(const struct outbound *outbound, enum gateway_status status, int fd);
/* Takes the server's socket, for the gateway or the inspector. A probe keeps it as a spare. */
void outbound_hand_over(struct outbound *outbound, int fd);
/* After a proxy's reset: what is queued is delivered, and then the client is reset. */
void outbound_pass_reset_on(const struct outbound *outbound);

/* Each answers the gateway, and frees the connection. */
void outbound_deny(struct outbound *outbound);
void outbound_fail(struct outbound *outbound, const char *error);
void outbound_fail_with_errno(struct outbound *outbound, int cause);

/* A connection keeps its first error. */
void outbound_note_loss(struct outbound *outbound);
void outbound_note_most_sent(struct outbound *outbound, uint64_t sent);
/* The number of bytes sent is known only when every helper that carried them has closed. */
void outbound_conclude_if_closed(struct outbound *outbound);
/* Reports bytes that the box sent before there was a server to take them. */
void outbound_report_undialled(struct destination to);
/* What is lost from now on is lost because the run is ending. */
void outbound_give_up(void);
