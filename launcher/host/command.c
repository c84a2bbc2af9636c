#include "host/command.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/loop.h"
#include "base/process.h"
#include "host/host.h"
#include "host/places.h"

enum {
    /* An agent that the command left behind may keep its output open, so its end is polled for. */
    OPEN_POLL_MS = 20,
    CLOSED_POLL_MS = 1,
};

/* The variables by which programs find code, configuration and whom to trust. */
static const char *const steering[] = {
    "*PATH",
    "*LIB",
    "*HOME",
    "*ENV",
    "*OPT",
    "*OPTS",
    "*OPTIONS",
    "*_PREFIX",
    "*CONFIG*",
    "*config*",
    "*ASKPASS",
    "LD_*",
    "GIT_*",
    "PYTHON*",
    "BUNDLE_*",
    "OLDPWD",
    "GIO_*",
    "XDG_*",
    "ZDOTDIR",
    "GOROOT",
    "*ENV_ROOT",
    "*_DATA_DIR",
    "NVM_DIR",
    "PASSWORD_STORE_*",
    "TMPDIR",
    "SHELL",
    "NETRC",
    "WGETRC",
    "*CERT_FILE",
    "*CERT_DIR",
    "*CA_CERTS",
    "*CA_BUNDLE",
    "*CAINFO",
    "*CREDENTIALS",
    "*CREDENTIALS_FILE",
};

static bool is_steering(const char *name)
{
    for (size_t i = 0; i < ARRAY_LEN(steering); i++)
        if (fnmatch(steering[i], name, 0) == 0)
            return true;
    return false;
}

/* An item is a path, or options with paths among them. */
static bool leads_into_box(const char *item)
{
    autofree char *copy = xstrdup(item);

    if (*item == '/' && !host_trusts(item, HOST_TRUSTED, NULL))
        return true;
    for (char *rest = copy, *word; (word = strsep(&rest, " =\"'"));) {
        const char *path = *word == '-' ? strchr(word, '/') : word;
        if (path && *path == '/' && !host_trusts(path, HOST_TRUSTED, NULL))
            return true;
    }
    return false;
}

/* What is left of a variable, or NULL. */
static char *kept_of(const char *name, const char *value)
{
    bool finds_programs = string_equal(name, "PATH");
    struct text kept = {0};

    if (!is_steering(name) || string_equal(name, "HOME"))
        return xstrdup(value);
    autofree char *copy = xstrdup(value);
    for (char *rest = copy, *item; (item = strsep(&rest, ":"));)
        if (finds_programs ? *item == '/' && host_trusts(item, HOST_TRUSTED, NULL)
                           : !leads_into_box(item))
            text_printf(&kept, "%s%s", kept.data ? ":" : "", item);
    return kept.data;
}

strings outside_environment(void)
{
    strings list = {0};

    for (char **entry = environ; *entry; entry++) {
        autofree char *name = xstrndup(*entry, strcspn(*entry, "="));
        const char *value = strchr(*entry, '=');
        autofree char *kept = value ? kept_of(name, value + 1) : NULL;

        if (kept)
            vec_push(&list, xasprintf("%s=%s", name, kept));
    }
    vec_push(&list, NULL);
    return list;
}

static _Noreturn void become_shell(const char *command, int input, int output)
{
    int null = open("/dev/null", O_WRONLY | O_CLOEXEC);
    bool at_home = host_trusts(places_home(), HOST_TRUSTED, NULL) && chdir(places_home()) == 0;

    if (setsid() < 0 || (!at_home && chdir("/") < 0) || dup2(input, STDIN_FILENO) < 0 ||
        dup2(output < 0 ? null : output, STDOUT_FILENO) < 0 || dup2(null, STDERR_FILENO) < 0)
        _exit(EXIT_CANNOT_EXECUTE);
    process_close_others(NULL, 0);
    process_reset_signals();
    execle("/bin/sh", "sh", "-c", command, (char *)NULL, outside_environment().items);
    _exit(EXIT_NOT_FOUND);
}

/* Takes what there is to read, and closes the pipe at its end. False if there is too much. */
static bool collect(struct outside_job *job, int *output)
{
    while (*output >= 0) {
        ssize_t count = read(*output, job->output + job->length, job->size - job->length);

        if (count < 0)
            break;
        if (count == 0)
            release_fd(output);
        job->length += (size_t)count;
        if (job->length == job->size)
            return false;
        job->output[job->length] = '\0';
    }
    return true;
}

static bool has_ended(pid_t child)
{
    siginfo_t info = {0};

    return waitid(P_PID, (id_t)child, &info, WEXITED | WNOHANG | WNOWAIT) < 0 || info.si_pid != 0;
}

static bool await(struct outside_job *job, pid_t child, int *output, struct error *error)
{
    uint64_t deadline = loop_now() + job->milliseconds;

    for (;;) {
        bool ended = has_ended(child);
        struct pollfd waiting[] = {{*output, POLLIN, 0}, {job->cancel, POLLRDHUP, 0}};

        if (!collect(job, output))
            return error_set(error, "printed too much");
        if (ended)
            return true;
        if (loop_now() >= deadline)
            return error_set(error, "timed out after %g s", job->milliseconds / 1000.0);
        waiting[0].fd = *output;
        if (poll(waiting, ARRAY_LEN(waiting), *output < 0 ? CLOSED_POLL_MS : OPEN_POLL_MS) > 0 &&
            waiting[1].revents)
            return error_set(error, "was cancelled");
    }
}

/* A pipe that already holds the whole of `line`, or -1. */
static int feed(const char *line)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    autoclose int reading = ends[0];
    autoclose int writing = ends[1];
    if (line && (!file_write_all(writing, line, strlen(line)) || !file_write_all(writing, "\n", 1)))
        return -1;
    return take_fd(&reading);
}

/* The bare names that start a command's parts. A command that gives a path has chosen it. */
static strings program_names(const char *command)
{
    autofree char *copy = xstrdup(command);
    strings names = {0};

    for (char *rest = copy, *part; (part = strsep(&rest, "|&;(`\n"));) {
        char *word;

        do
            word = strsep(&part, " \t)<>\"'");
        while (word && (!*word || strchr(word, '=') || string_equal(word, "exec")));
        if (word && !strchr(word, '/'))
            vec_push(&names, xstrdup(word));
    }
    return names;
}

/* Says what the command was denied, since it may well work in the user's own shell. */
static bool explain_failure(const strings *names, int status, struct error *error)
{
    autotext struct text withheld = {0};
    struct error cause;

    if (status == EXIT_NOT_FOUND) {
        vec_each (name, names) {
            autofree char *found = host_find_program(*name, &cause);
            if (!found && *cause.what)
                return error_set_because(error, &cause, "is not run");
        }
        return error_set(error, "was not found (it runs in the home, not in the workspace)");
    }
    for (char **entry = environ; *entry; entry++) {
        autofree char *name = xstrndup(*entry, strcspn(*entry, "="));
        const char *value = strchr(*entry, '=');
        autofree char *kept = value ? kept_of(name, value + 1) : NULL;

        if (value && !string_equal(kept, value + 1) && !string_equal(name, "OLDPWD"))
            text_printf(&withheld, " %s", name);
    }
    if (!withheld.data)
        return error_set(error, "failed with status %d", status);
    return error_set(
        error, "failed with status %d (paths that a box could have written were left out of:%s)",
        status, withheld.data);
}

bool outside_run(struct outside_job *job, struct error *error)
{
    __attribute__((cleanup(strings_free))) strings names = program_names(job->command);
    struct error cause;

    job->length = 0;
    job->status = -1;
    vec_each (name, &names)
        if (!host_trusts_command(*name, &cause))
            return error_set_because(error, &cause, "is not run");
    autoclose int input = feed(job->input);
    int ends[2] = {-1, -1};
    bool piped =
        input >= 0 &&
        (!job->output || (pipe2(ends, O_CLOEXEC) == 0 && fcntl(ends[0], F_SETFL, O_NONBLOCK) == 0));
    autoclose int output = ends[0];

    signal(SIGCHLD, SIG_DFL);
    pid_t child = piped ? fork() : -1;
    if (child == 0)
        become_shell(job->command, input, ends[1]);
    release_fd(&ends[1]);
    if (child < 0)
        return error_set(error, "cannot be started: %s", strerror(errno));

    if (!await(job, child, &output, error)) {
        kill(child, SIGKILL);
        kill(-child, SIGKILL);
        process_wait(child);
        return false;
    }
    job->status = process_wait(child);
    return job->status == 0 || explain_failure(&names, job->status, error);
}
