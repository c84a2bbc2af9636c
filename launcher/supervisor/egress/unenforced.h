/* SPDX-License-Identifier: MIT */
/* --audit: what was let through although the rules would have refused it. */
#pragma once

#include "policy/decide.h"
#include "supervisor/events/event.h"

/*
 * If only --audit lets a lookup or a connection to `to` through, adds the rule that would allow it
 * to its event. The event's `fix` lasts until the next call.
 */
void unenforced_mark(const struct policy *policy, struct destination to, struct event *event);
/* The same for something that the caller knows to be so. `fix` may be NULL. */
void unenforced_mark_with(struct event *event, const char *option, const char *fix);
/*
 * For a connection whose bytes did not name its host: logs it if a check would have refused them.
 */
void unenforced_note_bytes(const struct policy *policy, struct destination to);
/* Adds the host's ports of localhost that have a server, which a box can reach under --audit. */
void unenforced_add_host_ports(const struct policy *policy, ports *set);
/* Prints the lines that the policy lacked. */
void unenforced_report(const char *run);
