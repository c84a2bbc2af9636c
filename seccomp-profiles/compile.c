/* SPDX-License-Identifier: MIT */
/*
 * compile-seccomp TARGET PROFILE: prints the profile as a C definition of filter_PROFILE.
 *
 * A filter has two halves. libseccomp compiles the first: the check of the ABI and every test of
 * an argument. What it leaves undecided falls into the second, a binary search over runs of call
 * numbers that share an action. libseccomp cannot do that part: it has no "allow, except", it
 * cannot place a number that it has no name for on a foreign architecture, and it spends an
 * instruction on every call, which the kernel must translate at each start.
 *
 * The search uses only instructions that the kernel's constant-action cache understands, so a call
 * that is always allowed never runs the filter.
 */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/report.h"
#include "seccomp-profiles/profile.h"

/* Stands for "undecided" in libseccomp's half. No profile can ask for this action. */
#define UNDECIDED SCMP_ACT_TRACE(0)

typedef VEC(struct sock_filter) instructions;

/* The calls from `first` up to the next run's. */
struct run {
    uint32_t first;
    uint32_t action;
};

static uint32_t architecture_of(const char *target)
{
    autofree char *cpu = xstrndup(target, strcspn(target, "-"));
    uint32_t architecture = seccomp_arch_resolve_name(cpu);

    /* Others order clone's arguments differently, or hide socket's behind socketcall. */
    if (architecture != SCMP_ARCH_X86_64 && architecture != SCMP_ARCH_AARCH64)
        die("the seccomp profiles are written for x86_64 and aarch64, not for %s", target);
    return architecture;
}

static void check(int result, const char *step)
{
    if (result < 0)
        die("libseccomp cannot %s: %s", step, strerror(-result));
}

static void add_exceptions(scmp_filter_ctx context, const struct profile *profile, int number)
{
    const struct profile_call *call = &profile->calls[number];

    vec_each (exception, &call->exceptions) {
        /* Rules are given in the build machine's numbers, and translated by name. */
        autofree char *name = seccomp_syscall_resolve_num_arch(profile->architecture, number);

        if (!name)
            die("this libseccomp is too old to test the arguments of system call %d", number);
        check(seccomp_rule_add_array(context, call->exception_action,
                                     seccomp_syscall_resolve_name(name), exception->count,
                                     exception->tests),
              "add a rule");
    }
}

static void emit_exceptions(instructions *code, const struct profile *profile)
{
    scmp_filter_ctx context = seccomp_init(UNDECIDED);
    FILE *exported = tmpfile();

    if (!context || !exported)
        die_errno("cannot set up libseccomp");
    check(seccomp_arch_remove(context, SCMP_ARCH_NATIVE), "drop the build machine's ABI");
    check(seccomp_arch_add(context, profile->architecture), "add the target's ABI");
    check(seccomp_attr_set(context, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS),
          "refuse other ABIs");
    for (int number = 0; number < PROFILE_CALLS; number++)
        add_exceptions(context, profile, number);
    check(seccomp_export_bpf(context, fileno(exported)), "export the filter");
    seccomp_release(context);

    rewind(exported);
    for (struct sock_filter next; fread(&next, sizeof(next), 1, exported) == 1;)
        vec_push(code, next);
    fclose(exported);

    for (size_t at = 0; at < code->count; at++)
        if (code->items[at].code == (BPF_RET | BPF_K) && code->items[at].k == UNDECIDED)
            code->items[at] = (struct sock_filter)BPF_STMT(BPF_JMP | BPF_JA, code->count - at - 1);
}

/* The return instructions, which follow the search. Each action has one. */
struct returns {
    instructions code;
    size_t start;
};

static size_t return_of(struct returns *returns, uint32_t action)
{
    size_t at = 0;

    while (at < returns->code.count && returns->code.items[at].k != action)
        at++;
    if (at == returns->code.count)
        vec_push(&returns->code, (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, action));
    return returns->start + at;
}

/* Emits count - 1 jumps, and returns the place at which the search of these runs begins. */
static size_t emit_search(instructions *code, const struct run *runs, size_t count,
                          struct returns *returns)
{
    size_t lower = count / 2;
    size_t at = code->count;

    if (count == 1)
        return return_of(returns, runs->action);
    vec_push(code, (struct sock_filter){0});
    size_t below = emit_search(code, runs, lower, returns) - at - 1;
    size_t above = emit_search(code, runs + lower, count - lower, returns) - at - 1;
    if (below > UINT8_MAX || above > UINT8_MAX)
        die("the profile alternates between actions too often for a conditional jump");
    code->items[at] =
        (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, runs[lower].first, above, below);
    return at;
}

static void emit_actions(instructions *code, const struct profile *profile)
{
    struct run runs[PROFILE_CALLS + 1];
    size_t count = 0;

    for (uint32_t number = 0; number <= PROFILE_CALLS; number++) {
        bool named = number < PROFILE_CALLS && profile->calls[number].has_action;
        uint32_t action = named ? profile->calls[number].action : profile->otherwise;

        if (count == 0 || runs[count - 1].action != action)
            runs[count++] = (struct run){number, action};
    }
    vec_push(code, (struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS,
                                                offsetof(struct seccomp_data, nr)));
    struct returns returns = {.start = code->count + count - 1};
    emit_search(code, runs, count, &returns);
    vec_each (next, &returns.code)
        vec_push(code, *next);
    free(returns.code.items);
}

int main(int argc, char **argv)
{
    static struct profile profile;
    static instructions code;

    if (argc != 3)
        die("usage: compile-seccomp TARGET PROFILE");
    profile.architecture = architecture_of(argv[1]);
    profile_read(&profile, argv[2]);
    emit_exceptions(&code, &profile);
    emit_actions(&code, &profile);

    printf("/* Generated from %s for %s. */\n", argv[2], argv[1]);
    printf("#include \"seccomp-profiles/filter.h\"\n\n");
    printf("static const struct sock_filter code[] = {\n");
    vec_each (next, &code)
        printf("    {0x%02x, %u, %u, 0x%x},\n", next->code, next->jt, next->jf, next->k);
    printf("};\n\nconst struct sock_fprog filter_%s = {%zu, (struct sock_filter *)code};\n",
           basename(argv[2]), code.count);
    if (fflush(stdout) != 0 || ferror(stdout))
        die_errno("cannot write the filter");
    return 0;
}
