/* SPDX-License-Identifier: MIT */
#include "plan/proc_plan.h"

#include "base/report.h"
#include "host/container.h"
#include "policy/secret.h"

static _Noreturn void refuse(struct error what, const char *remedy)
{
    die_with_fix(what, "%s, or leave out --proc host and %s", remedy, container_unmask_advice());
}

static void check_host_proc(const struct policy *policy)
{
    struct error error;

    /* All three write a uid_map. */
    if (policy->tier != TIER_PROCESS)
        refuse(error_of("only --tier process works with the read-only /proc of --proc host"),
               "use that tier");
    if (string_equal(policy->seccomp, "nested"))
        refuse(error_of("a sandbox inside the box (--seccomp nested) cannot start with the "
                        "read-only /proc of --proc host"),
               "turn the command's own sandbox off");
    vec_each (secret, &policy->secrets)
        if ((*secret)->ttl_ms && ((*secret)->source == SECRET_COMMAND || (*secret)->revoke))
            refuse(error_of("secret %s: under --proc host the box could read the arguments of the "
                            "commands that renew or revoke it",
                            (*secret)->name),
                   "leave out --secret-ttl, so that they run only before and after the box");
    /* Otherwise the run would end only at the box's first packet. */
    if (!container_permits_helpers(&error))
        die_error(&error);
}

void proc_plan(struct plan *plan)
{
    if (plan->policy->proc == PROC_HOST)
        check_host_proc(plan->policy);
    plan_add(plan, MOUNT_PROC, FOR_SYSTEM, "/proc", NULL, NULL);
}
