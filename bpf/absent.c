/* SPDX-License-Identifier: MIT */
/* hook.h for `make BPF=no`. No hook is ever opened, so the calls that need one are unreachable. */
#include "bpf/hook.h"

#include <stdlib.h>

#include "base/process.h"

#define UNUSED __attribute__((unused))

struct hook *hook_open(UNUSED uid_t owner, struct error *error)
{
    error_set_with_fix(error, error_of("this agentjail was built without the eBPF hook"),
                       "build it without BPF=no, or use --bpf auto");
    return NULL;
}

pid_t hook_clone(UNUSED struct hook *hook, uint64_t flags)
{
    return process_clone(flags);
}

bool hook_attach(UNUSED struct hook *hook, UNUSED pid_t init, UNUSED int box_socket,
                 UNUSED struct error *error)
{
    abort();
}

bool hook_set(UNUSED struct hook *hook, UNUSED struct address network, UNUSED unsigned prefix,
              UNUSED const ports *permitted)
{
    abort();
}

int hook_fd(UNUSED const struct hook *hook)
{
    abort();
}

uint64_t hook_drain(UNUSED struct hook *hook,
                    UNUSED void (*refused)(const struct hook_refusal *refusal))
{
    abort();
}

void hook_close(UNUSED struct hook *hook)
{
}
