/* SPDX-License-Identifier: MIT */
/* agentjail: runs a box, or becomes agentjail-tools, so that a run loads no subcommand's code. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/process.h"
#include "base/text.h"
#include "cli/commands.h"
#include "host/install.h"

/* If one were closed, the next file opened would take its place, and the box would inherit it. */
static void open_standard_streams(void)
{
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd)
            die("cannot open /dev/null in place of closed descriptor %d", fd);
}

static _Noreturn void become_tools(char **argv)
{
    autofree char *path = xasprintf("%s/" TOOLS_PROGRAM, install_helpers());

    argv[0] = xstrdup(install_executable());
    execv(path, argv);
    die_with_fix(error_of("cannot start %s: %s", path, strerror(errno)),
                 "install agentjail whole, with `make install`");
}

int main(int argc, char **argv)
{
    char **words = argv + (argc > 0);

    process_note_arguments(argv);
    open_standard_streams();
    if (commands_find(*words) || string_equal(*words, "--complete"))
        become_tools(argv);
    return commands_finish(command_run(words));
}
