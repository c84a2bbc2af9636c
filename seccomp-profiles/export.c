/* SPDX-License-Identifier: MIT */
/*
 * export-seccomp PROFILE: prints the profile as the JSON that Docker, Podman and Kubernetes take.
 * Calls go by name there, and an engine skips a name that it does not know, so one file serves both
 * architectures.
 */
#include <stdio.h>

#include "base/report.h"
#include "seccomp-profiles/profile.h"

#define ERRNO_BITS 0xffffU

static struct profile profile = {.architecture = SCMP_ARCH_X86_64};

static void print_action(const char *action_key, const char *errno_key, uint32_t action)
{
    if (action == SCMP_ACT_ALLOW)
        printf("\"%s\": \"SCMP_ACT_ALLOW\"", action_key);
    else if ((action & ~ERRNO_BITS) == SCMP_ACT_ERRNO(0))
        printf("\"%s\": \"SCMP_ACT_ERRNO\", \"%s\": %u", action_key, errno_key,
               action & ERRNO_BITS);
    else
        die("a container's profile can only allow a call, or fail it");
}

static void begin_rule(const struct profile_call *call, uint32_t action)
{
    static const char *separator = "";

    printf("%s\n    {\"names\": [\"%s\"], ", separator, call->name);
    print_action("action", "errnoRet", action);
    separator = ",";
}

/* When no exception holds, the call gets the profile's default rather than its own errno. */
static void print_exceptions(const struct profile_call *call)
{
    if (call->exception_action != SCMP_ACT_ALLOW)
        die("a container's profile cannot allow %s with exceptions", call->name);
    vec_each (exception, &call->exceptions) {
        begin_rule(call, call->exception_action);
        printf(", \"args\": [");
        for (unsigned i = 0; i < exception->count; i++)
            printf("%s{\"index\": %u, \"op\": \"SCMP_CMP_MASKED_EQ\", \"value\": %u, \"valueTwo\": "
                   "%u}",
                   i ? ", " : "", exception->tests[i].arg, (unsigned)exception->tests[i].datum_a,
                   (unsigned)exception->tests[i].datum_b);
        printf("]}");
    }
}

int main(int argc, char **argv)
{
    if (argc != 2)
        die("usage: export-seccomp PROFILE");
    profile_read(&profile, argv[1]);
    printf("{\n  ");
    print_action("defaultAction", "defaultErrnoRet", profile.otherwise);
    printf(",\n  \"syscalls\": [");
    for (const struct profile_call *call = profile.calls; call < profile.calls + PROFILE_CALLS;
         call++) {
        if (call->exceptions.count > 0) {
            print_exceptions(call);
        } else if (call->has_action && call->action != profile.otherwise) {
            begin_rule(call, call->action);
            printf("}");
        }
    }
    printf("\n  ]\n}\n");
    if (fflush(stdout) != 0 || ferror(stdout))
        die_errno("cannot write the profile");
    return 0;
}
