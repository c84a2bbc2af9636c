/* SPDX-License-Identifier: MIT */
/* The supervisor's side of egress: it decides, resolves, dials and logs for the gateway. */
#pragma once

#include "supervisor/box/box.h"

/* Opens the rules' listeners, and hands the gateway its sockets; or dies. Init is still busy. */
void egress_open(struct policy *policy, const struct network *network);
/* Fills the attached hook, which may be NULL, and waits until the gateway is confined; or dies. */
void egress_start(struct hook *hook, const struct box_fds *box_fds);
/* Call before each loop_turn(). */
void egress_flush(void);
/* The box has ended: delivers what it had sent, and ends the helpers. It runs the event loop. */
void egress_finish(void);
