#include "tools/trial.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "host/install.h"
#include "base/path.h"
#include "base/process.h"
#include "base/report.h"
#include "host/identity.h"
#include "host/host.h"
#include "host/places.h"

enum {
    PATIENCE_SECONDS = 60,
    MOST_OUTPUT = 1 << 20,
};

static char *scratch, *workspace, *log_file;

void trial_open(void)
{
    const char *temporary = getenv("TMPDIR");

    /* A running box could swap the trial's folders for links. */
    if (temporary)
        host_set_state(places_state());
    bool usable = temporary && *temporary == '/' && host_trusts(temporary, HOST_TRUSTED, NULL);
    scratch = path_join(usable ? temporary : "/tmp", "agentjail-XXXXXX");
    if (!mkdtemp(scratch))
        die_errno("cannot make a folder for a trial, %s", scratch);
    on_die(trial_close);
    workspace = path_join(scratch, "workspace");
    log_file = path_join(scratch, "log");

    const struct identity *user = identity_choose(scratch);
    if (mkdir(workspace, 0700) < 0 ||
        (user->uid != geteuid() &&
         (chown(workspace, user->uid, user->gid) < 0 || chown(scratch, user->uid, user->gid) < 0)))
        die_errno("cannot make a folder for a trial, %s", workspace);
}

void trial_close(void)
{
    file_remove_tree(AT_FDCWD, scratch);
}

/* Settings may run programs, so they need the real state, which says what boxes could write. */
static _Noreturn void become_trial(char **argv, bool with_settings, int errors)
{
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    autofree char *config = path_join(scratch, "config");
    autofree char *state = path_join(scratch, "state");

    if (dup2(errors, STDERR_FILENO) < 0 || dup2(null, STDIN_FILENO) < 0 ||
        dup2(null, STDOUT_FILENO) < 0 || chdir(workspace) < 0 || setsid() < 0 ||
        (!with_settings &&
         (setenv("XDG_STATE_HOME", state, 1) < 0 || setenv("XDG_CONFIG_HOME", config, 1) < 0)))
        die_errno("cannot prepare a trial");
    alarm(PATIENCE_SECONDS);
    execv(install_executable(), argv);
    die_errno("cannot start %s", install_executable());
}

static bool run(const char *words, bool with_settings, struct text *complaint)
{
    __attribute__((cleanup(strings_free))) strings argv = {0};
    autofree char *copy = xasprintf("agentjail %s", words);
    autoclose int errors = memfd_create("errors", MFD_CLOEXEC);
    const char *const common[] = {"--workspace", workspace, "--log",   log_file, "--profile",
                                  "none",        "--",      "/bin/sh", "-c",     ":"};

    for (char *rest = copy, *word; (word = strsep(&rest, " "));)
        if (*word)
            vec_push(&argv, xstrdup(word));
    for (size_t i = 0; i < ARRAY_LEN(common); i++)
        vec_push(&argv, xstrdup(common[i]));
    vec_push(&argv, NULL);
    unlink(log_file);
    signal(SIGCHLD, SIG_DFL);

    pid_t child = errors < 0 ? -1 : fork();
    if (child < 0)
        die_errno("cannot start a trial");
    if (child == 0)
        become_trial(argv.items, with_settings, errors);
    int status = process_wait(child);
    if (status == 0)
        return true;
    if (lseek(errors, 0, SEEK_SET) < 0 || !file_read_fd(errors, MOST_OUTPUT, complaint) ||
        complaint->length == 0)
        text_printf(complaint, "a trial box ended with status %d", status);
    return false;
}

bool trial_box(const char *words, struct text *complaint)
{
    autofree char *offline = xasprintf("--offline %s", words);

    return run(offline, false, complaint);
}

bool trial_settings(struct text *complaint)
{
    return run("explain", true, complaint);
}
