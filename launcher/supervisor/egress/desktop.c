#include "supervisor/egress/desktop.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/loop.h"
#include "host/command.h"
#include "host/host.h"

enum {
    QUIET_MS = 3000,
};

static pid_t child;

static pid_t spawn(const char *program, char *const argv[])
{
    __attribute__((cleanup(strings_free))) strings variables = host_command_environment();
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none;
    pid_t pid;

    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addchdir_np(&actions, "/");
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0);
    int failure = posix_spawn(&pid, program, &actions, &attributes, argv, variables.items);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return failure ? 0 : pid;
}

static void reap(struct timer *timer)
{
    (void)timer;
    if (child && waitpid(child, NULL, WNOHANG) != 0)
        child = 0;
}

void desktop_notify(const char *title, const char *body)
{
    static struct timer quiet = {.fire = reap};

    reap(&quiet);
    if (quiet.next || child)
        return;
    loop_after(&quiet, QUIET_MS);

    autofree char *program = host_find_program("notify-send", NULL);
    const char *argv[] = {"notify-send", "--app-name=agentjail", "--", title, body, NULL};
    if (program)
        child = spawn(program, (char *const *)argv);
}
