/* SPDX-License-Identifier: MIT */
#include "seccomp-profiles/oci/oci.h"

#include <errno.h>
#include <linux/filter.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "seccomp-profiles/oci/fields.h"

enum {
    MAX_CONDITIONS = 64,
    MAX_UNKNOWN = 20,
};

struct build {
    scmp_filter_ctx context;
    uint32_t otherwise;
    long kernel;
    unsigned conditional_rules;
    bool can_execute;
    strings *unknown;
};

struct conditions {
    struct scmp_arg_cmp items[MAX_CONDITIONS];
    unsigned count;
    bool any; /* one is enough: so runc reads a list that tests an argument twice */
};

static bool permits(uint32_t action)
{
    return action == SCMP_ACT_ALLOW || action == SCMP_ACT_LOG;
}

/* "5.15" as one number, or -1. */
static long kernel_version(const char *release)
{
    char *rest;
    unsigned long major = strtoul(release, &rest, 10);

    if (rest == release || *rest != '.' || major > 999)
        return -1;
    unsigned long minor = strtoul(rest + 1, NULL, 10);
    return minor > 999 ? -1 : (long)(major * 1000 + minor);
}

static bool names_this_architecture(const json_t *list)
{
    bool arm = seccomp_arch_native() == SCMP_ARCH_AARCH64;

    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *name = json_string_value(json_array_get(list, i));
        if (string_equal(name, arm ? "arm64" : "amd64") ||
            string_equal(name, arm ? "aarch64" : "x86_64") ||
            string_equal(name, arm ? "SCMP_ARCH_AARCH64" : "SCMP_ARCH_X86_64"))
            return true;
    }
    return false;
}

/* Counts the tests of an "includes" or "excludes" that hold and that fail. */
static bool judge(const struct build *build, const json_t *rule, const char *key, int *held,
                  int *failed, struct error *error)
{
    json_t *filter = fields_get(rule, key);
    const json_t *architectures = fields_get(filter, "arches");
    const json_t *oldest = fields_get(filter, "minKernel");

    *held = *failed = 0;
    if (!filter)
        return true;
    if (!fields_check(filter, key, "arches caps minKernel", error) ||
        !fields_check_strings(filter, "arches", error) ||
        !fields_check_strings(filter, "caps", error))
        return false;
    if (json_array_size(architectures) > 0)
        ++*(names_this_architecture(architectures) ? held : failed);
    if (json_array_size(fields_get(filter, "caps")) > 0)
        ++*failed;
    if (oldest) {
        long version = json_is_string(oldest) ? kernel_version(json_string_value(oldest)) : -1;
        if (version < 0)
            return error_set(error, "\"minKernel\" must be a string such as \"5.15\"");
        ++*(build->kernel >= version ? held : failed);
    }
    return true;
}

static bool read_conditions(const json_t *list, struct conditions *conditions, struct error *error)
{
    unsigned tested = 0;

    if ((list && !json_is_array(list)) || json_array_size(list) > MAX_CONDITIONS)
        return error_set(error, "\"args\" must be a list of at most %d conditions", MAX_CONDITIONS);
    for (size_t i = 0; i < json_array_size(list); i++) {
        struct scmp_arg_cmp *next = &conditions->items[conditions->count++];

        if (!fields_condition(json_array_get(list, i), next, error))
            return false;
        conditions->any |= tested >> next->arg & 1;
        tested |= 1U << next->arg;
    }
    return true;
}

static bool add_call(struct build *build, const char *name, uint32_t action,
                     const struct conditions *conditions, struct error *error)
{
    int number = seccomp_syscall_resolve_name(name);
    unsigned rules = conditions->any ? conditions->count : 1;

    if (number == __NR_SCMP_ERROR) {
        if (permits(build->otherwise) && !permits(action) && build->unknown->count < MAX_UNKNOWN)
            vec_push(build->unknown, xstrdup(name));
        return true;
    }
    if (string_equal(name, "execve") && (permits(action) || conditions->count == 0))
        build->can_execute = permits(action);
    /* A negative number is a call of another architecture. */
    if (number < 0 || action == build->otherwise)
        return true;
    if (conditions->count > 0 && (build->conditional_rules += rules) > OCI_MAX_CONDITIONAL_RULES)
        return error_set(error, "at most %d rules may have conditions", OCI_MAX_CONDITIONAL_RULES);
    for (unsigned i = 0; i < rules; i++) {
        int result =
            seccomp_rule_add_array(build->context, action, number,
                                   conditions->any ? 1 : conditions->count, conditions->items + i);
        if (result < 0)
            return error_set(error, "cannot add the rule for %s: %s", name,
                             result == -EEXIST ? "it contradicts an earlier one"
                                               : strerror(-result));
    }
    return true;
}

static bool add_rule(struct build *build, json_t *rule, struct error *error)
{
    static const char *const action_keys[] = {"action", "errnoRet", "errno"};
    struct conditions conditions = {.count = 0};
    const json_t *names = fields_get(rule, "names");
    const char *name = json_string_value(fields_get(rule, "name"));
    int included, not_included, excluded, not_excluded;
    uint32_t action;

    if (!fields_check(rule, "a rule", "names name action errnoRet errno args includes excludes",
                      error) ||
        !fields_check_strings(rule, "names", error) ||
        !fields_action(rule, action_keys, &action, error) ||
        !read_conditions(fields_get(rule, "args"), &conditions, error) ||
        !judge(build, rule, "includes", &included, &not_included, error) ||
        !judge(build, rule, "excludes", &excluded, &not_excluded, error))
        return false;
    if (!names && !name)
        return error_set(error, "\"names\" is needed, as a list of system calls");
    if (not_included > 0 || excluded > 0)
        return true;
    for (size_t i = 0; i < json_array_size(names); i++)
        if (!add_call(build, json_string_value(json_array_get(names, i)), action, &conditions,
                      error))
            return false;
    return !name || !*name || add_call(build, name, action, &conditions, error);
}

static bool add_rules(struct build *build, const json_t *rules, struct error *error)
{
    struct error cause;

    if (rules && !json_is_array(rules))
        return error_set(error, "\"syscalls\" must be a list of rules");
    for (size_t i = 0; i < json_array_size(rules); i++)
        if (!add_rule(build, json_array_get(rules, i), &cause))
            return error_set_because(error, &cause, "syscalls[%zu]", i);
    return build->can_execute ||
           error_set(error, "the profile refuses execve, so no command could start");
}

static bool export_code(const struct build *build, struct text *code, struct error *error)
{
    autoclose int file = memfd_create("filter", MFD_CLOEXEC);
    int result = file < 0 ? -errno : seccomp_export_bpf(build->context, file);

    if (result < 0)
        return error_set(error, "libseccomp cannot compile it: %s", strerror(-result));
    if (lseek(file, 0, SEEK_SET) < 0 ||
        !file_read_fd(file, BPF_MAXINSNS * sizeof(struct sock_filter), code))
        return error_set(error, "it compiles to more than the kernel's %d instructions",
                         BPF_MAXINSNS);
    return true;
}

/* The architectures and flags are not read: the floor refuses other ABIs, and sets the flags. */
static bool compile_profile(struct build *build, json_t *profile, struct text *code,
                            struct error *error)
{
    static const char *const action_keys[] = {"defaultAction", "defaultErrnoRet", "defaultErrno"};

    if (!fields_check(profile, "the profile",
                      "defaultAction defaultErrnoRet defaultErrno syscalls architectures archMap "
                      "flags listenerPath listenerMetadata",
                      error) ||
        !fields_action(profile, action_keys, &build->otherwise, error))
        return false;
    build->can_execute = permits(build->otherwise);
    build->context = seccomp_init(build->otherwise);
    if (!build->context)
        return error_set(error, "this kernel does not have its default action");
    bool compiled =
        add_rules(build, fields_get(profile, "syscalls"), error) && export_code(build, code, error);
    seccomp_release(build->context);
    return compiled;
}

bool oci_compile(const struct text *json, const char *kernel, struct text *code, strings *unknown,
                 struct error *error)
{
    struct build build = {.kernel = kernel_version(kernel), .unknown = unknown};
    json_t *root = fields_load(json, error);
    /* A whole config.json holds its profile here. */
    json_t *inner = fields_get(fields_get(root, "linux"), "seccomp");
    bool compiled = root && compile_profile(&build, inner ? inner : root, code, error);

    json_decref(root);
    return compiled;
}
