/* SPDX-License-Identifier: MIT */
/*
 * The supervisor's operations on a box whose mounts, network and processes the host's kernel has.
 */
#pragma once

#include "tiers/tier.h"

extern const struct tier_operations operations_in_namespaces;

/* A tier that uses the same namespaces starts its table with these. */
#define OPERATIONS_ON_NAMESPACES \
    .attach = operations_attach, .signal = operations_signal, .freeze = operations_freeze, \
    .thaw = operations_thaw, .wants_input = operations_wants_input, \
    .reprotect = operations_reprotect, .put_files = operations_put_files, \
    .connect_in = operations_connect_in, .list_listeners = operations_list_listeners, \
    .exec = operations_exec

void operations_attach(const struct tier_box *attached);
void operations_signal(int signal, enum box_scope scope);
void operations_freeze(struct tier_call *call);
void operations_thaw(void);
void operations_wants_input(int terminal, struct tier_call *call);
void operations_reprotect(const struct plan *plan, struct tier_call *call);
void operations_put_files(const struct tier_file *files, size_t count, struct tier_call *call);
void operations_connect_in(uint16_t port, struct tier_call *call);
void operations_list_listeners(ports *found);
bool operations_exec(int channel);

/* The rest is for the namespaces around any tier, and needs attach() first. */

const struct tier_box *operations_box(void);
/* For a child: joins the box's user namespace, with every capability there; or dies. */
void operations_join_users(void);
/* The result is a non-blocking TCP socket of the box's network. EPIPE means that init is gone. */
void operations_make_socket(int family, struct tier_call *call);
