#include "tools/trial.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/child.h"
#include "base/file.h"
#include "base/path.h"
#include "confine/landlock.h"
#include "host/host.h"
#include "host/identity.h"
#include "host/install.h"
#include "host/places.h"

enum {
    MOST_WORDS = 8,
    TIMEOUT_MS = 60000,
    MOST_OUTPUT = 1 << 20,
};

static char *scratch, *workspace, *log_file;

static void remove_scratch(void)
{
    file_remove_tree(AT_FDCWD, scratch);
}

static void make_scratch(void)
{
    const char *temporary = getenv("TMPDIR");

    /* A running box could swap the trial's folders for links. */
    if (temporary)
        host_set_state(places_state());
    bool usable = temporary && *temporary == '/' && host_trusts(temporary, HOST_TRUSTED, NULL);
    scratch = path_join(usable ? temporary : "/tmp", "agentjail-XXXXXX");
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

/* The error may come from any process of the other agentjail, and they share only its stderr. */
static void take_error(char *printed, struct error *error)
{
    static const char fix_label[] = "\n  fix: ";
    char *fix = strstr(printed, fix_label);

    if (fix)
        *fix = '\0';
    printed = string_trim(printed);
    error_set(error, "%s", string_after(printed, "agentjail: ") ?: printed);
    if (fix)
        string_copy(error->fix, sizeof(error->fix), string_trim(fix + strlen(fix_label)));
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

static bool run_agentjail(const char *words, char *const *environment, struct error *error)
{
    autofree char *copy = xasprintf("agentjail %s", words);
    const char *const common[] = {"--workspace", workspace, "--log", log_file, "--profile", "none",
                                  "--",          "/bin/sh", "-c",    ":",      NULL};
    const char *argv[MOST_WORDS + ARRAY_LEN(common)];
    autotext struct text printed = {0};
    struct error cause;
    size_t count = 0;

    for (char *rest = string_trim(copy); rest && count < MOST_WORDS;)
        argv[count++] = strsep(&rest, " ");
    memcpy((void *)(argv + count), (const void *)common, sizeof(common));
    unlink(log_file);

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

static bool start_box(const char *options, struct error *error)
{
    __attribute__((cleanup(strings_free))) strings environment = without_settings();
    autofree char *words = xasprintf("--offline %s", options);

    return run_agentjail(words, environment.items, error);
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
    };
    struct trial box = {.name = "box", .gives = "namespaces, seccomp and the gateway"};
    struct trial settings = {.name = "settings", .gives = "your policy files, and the system's"};
    struct trial landlock = {.name = "landlock", .gives = "a second wall around files"};
    trials all = {0};

    make_scratch();
    box.outcome = start_box("", &box.error) ? TRIAL_OK : TRIAL_FAILED;
    vec_push(&all, box);
    /* Settings may run programs, so they need the real state, which says what boxes could write. */
    settings.outcome = run_agentjail("explain", environ, &settings.error) ? TRIAL_OK : TRIAL_FAILED;
    vec_push(&all, settings);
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

        if (box.outcome == TRIAL_OK)
            trial.outcome = start_box(features[i].options, &trial.error) ? TRIAL_OK : TRIAL_MISSING;
        vec_push(&all, trial);
    }
    remove_scratch();
    return all;
}
