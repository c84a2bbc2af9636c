/* SPDX-License-Identifier: MIT */
/*
 * The launcher's side of the cgroup connect hook.
 *
 * Loading needs privileges that the supervisor must not keep, and a library that most runs do not
 * use. So a separate program, agentjail-bpfd, makes the cgroup, loads and attaches the hook, hands
 * back descriptors, and removes it all when the launcher's socket closes.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/address.h"
#include "base/ports.h"
#include "base/report.h"

struct hook;

struct hook_refusal {
    struct address address;
    uint16_t port;
    bool udp;
    pid_t pid; /* as the host numbers it */
    char comm[17];
};

/*
 * Starts a loader for the box of `owner`, or asks the system's helper, without waiting for either.
 * Call it before giving up root. Returns NULL, quickly, if there is neither the right nor a helper.
 */
struct hook *hook_open(uid_t owner, struct error *error);

/*
 * As process_clone(), for the box's init; `hook` may be NULL. If the caller owns its cgroup, or
 * still has CAP_DAC_OVERRIDE among its permitted capabilities, the child is born in the hook's
 * cgroup. That saves hook_attach() a move, for which the kernel waits out an RCU grace period.
 */
pid_t hook_clone(struct hook *hook, uint64_t flags);

/*
 * Moves `init`, a child of the caller that has started nothing yet, into a new cgroup beneath
 * its own, with the hook attached. The hook acts only in the network namespace of the socket
 * `box_socket`. Until hook_set() says more, it permits loopback, the box's own address and port 53,
 * and nothing else. `init` must be pid 1 of its namespace and belong to `owner`. After a failure it
 * is outside the cgroup, and the hook can only be closed.
 */
bool hook_attach(struct hook *hook, pid_t init, int box_socket, struct error *error);

/*
 * Sets the TCP ports permitted in a network, perhaps none. The longest matching prefix decides.
 * False, with errno and the old verdicts in force, if a map is full or the loader has gone.
 */
bool hook_set(struct hook *hook, struct address network, unsigned prefix, const ports *permitted);

/*
 * Before Linux 5.19 only the loader may write the maps, so hook_set() only queues its writes. While
 * the hook is busy, call hook_take_reply(), which waits unless hook_reply_fd() is readable.
 */
bool hook_is_busy(const struct hook *hook);
int hook_reply_fd(const struct hook *hook);
/* After a failure, the rest of the queue is dropped and every hook_set() fails. */
bool hook_take_reply(struct hook *hook, struct error *error);

/* A descriptor that is readable while refusals are waiting. */
int hook_fd(const struct hook *hook);
/* Passes on the waiting refusals. Returns how many more were lost to a full buffer. */
uint64_t hook_drain(struct hook *hook, void (*refused)(const struct hook_refusal *refusal));

/* Call once the box has ended. Waits, briefly, until the cgroup is gone. NULL is fine. */
void hook_close(struct hook *hook);
