#include "tools/attest/attest_tool.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/process.h"
#include "host/command.h"
#include "host/host.h"
#include "host/places.h"
#include "plan/session.h"

enum {
    MOST_OUTPUT = 1 << 20,
};

/* The system's own comes first, since signing needs nothing newer. */
static char *find(const char *name)
{
    autofree char *system = path_join("/usr/bin", name);
    const char *workspace = session_enter();
    struct error error = {0};

    if (!path_within(places_real_home(), workspace))
        host_add_writable(workspace);
    char *program = host_find_program(system, NULL) ?: host_find_program(name, &error);
    if (program)
        return program;
    if (*error.what)
        die_because(&error, "attest does not run %s", name);
    die_with_fix(error_of("attest needs %s", name), "install %s",
                 string_after(name, "ssh") ? "OpenSSH's client" : "coreutils");
}

struct tool tool_start(const char *const *argv)
{
    autofree char *program = find(argv[0]);
    struct tool tool = {.name = argv[0],
                        .output = memfd_create("output", MFD_CLOEXEC),
                        .errors = memfd_create("errors", MFD_CLOEXEC)};
    int ends[2];

    signal(SIGCHLD, SIG_DFL);
    signal(SIGPIPE, SIG_IGN);
    if (tool.output < 0 || tool.errors < 0 || pipe2(ends, O_CLOEXEC) < 0 || (tool.pid = fork()) < 0)
        die_errno("cannot start %s", program);
    if (tool.pid == 0) {
        process_reset_signals();
        if (dup2(ends[0], STDIN_FILENO) >= 0 && dup2(tool.output, STDOUT_FILENO) >= 0 &&
            dup2(tool.errors, STDERR_FILENO) >= 0)
            execve(program, (char *const *)argv, host_command_environment().items);
        die_errno("cannot start %s", program);
    }
    close(ends[0]);
    tool.input = ends[1];
    return tool;
}

void tool_feed(const struct tool *tool, const char *bytes, size_t length)
{
    file_write_all(tool->input, bytes, length);
}

bool tool_finish(struct tool *tool, struct text *said)
{
    autoclose int output = take_fd(&tool->output);
    autoclose int errors = take_fd(&tool->errors);

    release_fd(&tool->input);
    bool succeeded = process_wait(tool->pid) == 0;
    int source = succeeded ? output : errors;
    text_add(said, "");
    if (lseek(source, 0, SEEK_SET) < 0 || !file_read_fd(source, MOST_OUTPUT, said))
        die_errno("cannot read what %s printed", tool->name);
    return succeeded;
}
