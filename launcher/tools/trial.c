/* SPDX-License-Identifier: MIT */
#include "tools/trial.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/child.h"
#include "base/file.h"
#include "base/path.h"
#include "confine/landlock.h"
#include "host/container.h"
#include "host/host.h"
#include "host/identity.h"
#include "host/install.h"
#include "host/places.h"
#include "policy/load.h"
#include "policy/machine.h"
#include "policy/values.h"

#define VM_SETTINGS "vm.conf"

enum {
    MOST_WORDS = 8,
    TIMEOUT_MS = 150000, /* longer than the deadline of an emulated boot */
    MOST_OUTPUT = 1 << 20,
};

static char *scratch, *workspace, *log_file;
static bool uses_host_proc;
static const struct policy *machine; /* NULL if it has no policy, or a malformed one */

static void remove_scratch(void)
{
    file_remove_tree(AT_FDCWD, scratch);
}

/* A running box could swap the trial's folders for links. */
static bool is_fit_for_scratch(const char *folder)
{
    host_set_state(places_state());
    return *folder == '/' && host_trusts(folder, HOST_TRUSTED, NULL);
}

/* A container's /tmp is on overlayfs, which holds no review. Its real state may be on a volume. */
static char *scratch_parent(void)
{
    const char *chosen = getenv("TMPDIR");
    const char *temporary = chosen && is_fit_for_scratch(chosen) ? chosen : "/tmp";
    struct statfs info;

    if (geteuid() == 0 || statfs(temporary, &info) < 0 || info.f_type != OVERLAYFS_SUPER_MAGIC)
        return xstrdup(temporary);
    autofree char *folder = path_parent(places_state());
    while (!path_is_folder(folder)) {
        autofree char *missing = folder;
        folder = path_parent(missing);
    }
    return xstrdup(access(folder, W_OK) == 0 && is_fit_for_scratch(folder) ? folder : temporary);
}

static void make_scratch(void)
{
    autofree char *parent = scratch_parent();

    scratch = path_join(parent, "agentjail-XXXXXX");
    if (!mkdtemp(scratch))
        die_errno("cannot make a folder for a trial, %s", scratch);
    on_die(remove_scratch);
    workspace = path_join(scratch, "workspace");
    log_file = path_join(scratch, "log");

    const struct identity *user = identity_choose(scratch);
    if (mkdir(workspace, 0700) < 0 ||
        (user->uid != geteuid() &&
         (chown(workspace, user->uid, user->gid) < 0 || chown(scratch, user->uid, user->gid) < 0)))
        die_errno("cannot make a folder for a trial, %s", workspace);
}

/* Errors may come from any process of the other agentjail, and they share only its stderr. */
static void take_error(char *printed, struct error *error)
{
    autotext struct text problems = {0};
    autotext struct text fixes = {0};
    struct text *current = &problems;

    for (const char *line; (line = strsep(&printed, "\n"));) {
        const char *problem = string_after(line, "agentjail: ");
        const char *fix = string_after(line, "  fix: ");

        current = problem ? &problems : fix ? &fixes : current;
        if (*line)
            text_printf(current, "%s%s", current->length ? "\n" : "", problem ?: fix ?: line);
    }
    string_copy(error->what, sizeof(error->what), text_string(&problems));
    string_copy(error->fix, sizeof(error->fix), text_string(&fixes));
}

/* The caller's variables, with a state and a configuration folder that are empty. */
static strings without_settings(void)
{
    strings variables = {0};

    for (char **variable = environ; *variable; variable++)
        if (!string_after(*variable, "XDG_STATE_HOME=") &&
            !string_after(*variable, "XDG_CONFIG_HOME="))
            vec_push(&variables, xstrdup(*variable));
    vec_push(&variables, xasprintf("XDG_STATE_HOME=%s/state", scratch));
    vec_push(&variables, xasprintf("XDG_CONFIG_HOME=%s/config", scratch));
    vec_push(&variables, NULL);
    return variables;
}

static bool run_arguments(const char *const *argv, char *const *environment, struct error *error)
{
    autotext struct text printed = {0};
    struct error cause;
    int status = child_run(&(struct child){.path = install_executable(),
                                           .argv = argv,
                                           .environment = environment,
                                           .folder = workspace,
                                           .detached = true,
                                           .errors = &printed,
                                           .limit = MOST_OUTPUT,
                                           .milliseconds = TIMEOUT_MS},
                           &cause);
    if (status == 0)
        return true;
    if (status < 0)
        return error_set(error, "a trial box %s", cause.what);
    if (printed.length == 0)
        return error_set(error, "a trial box ended with status %d", status);
    take_error(printed.data, error);
    return false;
}

/* A trial does without an option that it only prefers, where the machine has locked it. */
static bool is_free(const char *option)
{
    return !machine || !machine_lock_on(machine, option + strlen("--"));
}

static void read_locks(void)
{
    __attribute__((cleanup(strings_free))) strings environment = without_settings();
    struct error ignored;

    if (machine_folder() &&
        run_arguments((const char *[]){"agentjail", "explain", NULL}, environment.items, &ignored))
        machine = policy_load_locks(workspace);
}

static bool run_agentjail(const char *words, char *const *environment, struct error *error)
{
    autofree char *copy = xasprintf("agentjail %s", words);
    const char *const common[] = {"--workspace", workspace, "--log", log_file, "--profile", "none"};
    const char *const command[] = {"--", "/bin/sh", "-c", ":", NULL};
    const char *argv[MOST_WORDS + ARRAY_LEN(common) + ARRAY_LEN(command)];
    size_t count = 0;

    for (char *rest = string_trim(copy); rest && count < MOST_WORDS;)
        argv[count++] = strsep(&rest, " ");
    for (size_t i = 0; i < ARRAY_LEN(common); i += 2) {
        if (is_free(common[i])) {
            argv[count++] = common[i];
            argv[count++] = common[i + 1];
        }
    }
    memcpy((void *)(argv + count), (const void *)command, sizeof(command));
    unlink(log_file);
    return run_arguments(argv, environment, error);
}

static bool start_box(const char *options, struct error *error)
{
    __attribute__((cleanup(strings_free))) strings environment = without_settings();
    autofree char *words = xasprintf(
        "%s%s%s%s", is_free("--offline") ? "--offline " : "", uses_host_proc ? "--proc=host " : "",
        uses_host_proc && is_free("--quiet") ? "--quiet " : "", options);

    return run_agentjail(words, environment.items, error);
}

/* Of the user's settings, a trial takes only those that say which machine to boot, and how. */
static void write_vm_settings(const struct policy *policy)
{
    static const char *const keys[] = {"vm-kernel", "vm-modules", "vm-accel"};
    autoclose int folder = host_open(scratch, O_PATH | O_DIRECTORY, HOST_ANY);
    autotext struct text settings = {0};
    struct error error;

    text_add(&settings, "tier = vm\n");
    for (size_t i = 0; policy && i < ARRAY_LEN(keys); i++) {
        const struct line *line = policy_last_line(&policy->lines, 1, keys[i]);
        autofree char *path = line && line->option->apply == values_file
                                  ? values_expand(policy, line, line->value, &error)
                                  : NULL;

        if (line)
            text_printf(&settings, "%s = %s\n", keys[i], path ?: line->value);
    }
    if (folder < 0 || !file_replace(folder, VM_SETTINGS, &settings, 0644))
        die_errno("cannot write in %s", scratch);
}

/* Where /proc is masked, the other trials tell what a box can do under --proc host. */
static void try_box(trials *all, const struct policy *policy)
{
    const struct line *line = policy ? policy_last_line(&policy->lines, 1, "proc") : NULL;
    bool is_chosen = line && string_equal(line->value, "host");
    struct trial box = {.name = "box", .gives = "namespaces, seccomp and the gateway"};
    struct trial proc = {.name = TRIAL_PROC, .gives = "a /proc of the box's own"};
    struct error ignored;

    box.outcome = start_box("", &box.error) && container_permits_helpers(&box.error) ? TRIAL_OK
                                                                                     : TRIAL_FAILED;
    uses_host_proc = container_masks_proc();
    if (uses_host_proc && box.outcome == TRIAL_FAILED && start_box("", &ignored)) {
        proc.error = box.error;
        box = (struct trial){.name = box.name, .gives = box.gives};
        proc.outcome = is_chosen ? TRIAL_MISSING : TRIAL_FAILED;
    } else if (box.outcome == TRIAL_FAILED) {
        proc.outcome = TRIAL_UNTRIED;
    } else if (is_chosen && uses_host_proc) {
        proc.outcome = TRIAL_MISSING;
    }
    if (proc.outcome == TRIAL_MISSING)
        error_set_with_fix(
            &proc.error,
            error_of("parts of /proc are masked, so your policy has proc = host, which is weaker"),
            "%s, and remove that line", container_unmask_advice());
    uses_host_proc &= proc.outcome != TRIAL_OK;
    vec_push(all, box);
    vec_push(all, proc);
}

trials trial_run_all(void)
{
    static const struct {
        const char *name, *gives, *options;
    } features[] = {
        {"bpf", "the kernel's connect hook", "--bpf require"},
        {"pids", "--pids", "--pids 256"},
        {"memory", "--memory, through a delegated cgroup", "--memory 512M"},
        {"cpus", "--cpus, through a delegated cgroup", "--cpus 1"},
        {"review", "--review, through overlayfs", "--review"},
        {"tier", "--tier gvisor, through runsc", "--tier gvisor"},
        {"vm", "--tier vm, through QEMU", "--policy ../" VM_SETTINGS},
    };
    static const struct policy *policy;
    struct trial settings = {.name = "settings", .gives = "your policy files, and the system's"};
    struct trial landlock = {.name = "landlock", .gives = "a second wall around files"};
    trials all = {0};

    make_scratch();
    read_locks();
    /* Settings may run programs, so they need the real state, which says what boxes could write. */
    settings.outcome = run_agentjail("explain", environ, &settings.error) ? TRIAL_OK : TRIAL_FAILED;
    policy = settings.outcome == TRIAL_OK ? policy_load_claims("none", workspace) : NULL;
    try_box(&all, policy);
    vec_push(&all, settings);
    write_vm_settings(policy);
    if (landlock_abi() < LANDLOCK_ABI_FILES) {
        landlock.outcome = TRIAL_MISSING;
        error_set_with_fix(&landlock.error,
                           error_of("this kernel has no Landlock, or only its first version"),
                           "boot Linux 5.19 or later, with landlock in the lsm= option");
    }
    vec_push(&all, landlock);
    for (size_t i = 0; i < ARRAY_LEN(features); i++) {
        struct trial trial = {
            .name = features[i].name, .gives = features[i].gives, .outcome = TRIAL_UNTRIED};

        if (all.items[0].outcome == TRIAL_OK)
            trial.outcome = start_box(features[i].options, &trial.error) ? TRIAL_OK : TRIAL_MISSING;
        vec_push(&all, trial);
    }
    remove_scratch();
    return all;
}
