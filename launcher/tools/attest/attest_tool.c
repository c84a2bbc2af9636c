/* SPDX-License-Identifier: MIT */
#include "tools/attest/attest_tool.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/child.h"
#include "base/file.h"
#include "base/path.h"
#include "base/process.h"
#include "host/command.h"
#include "host/host.h"
#include "host/places.h"
#include "plan/session.h"

enum {
    MOST_OUTPUT = 1 << 20,
    SHA256_DIGITS = 64,
};

static pid_t digester;
static FILE *digester_socket;

/* Prefers the system's copy, since signing needs nothing newer, and never takes the workspace's. */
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

bool tool_run_keygen(const char **argv, const char *input, struct text *said)
{
    __attribute__((cleanup(strings_free))) strings environment = host_command_environment();
    autofree char *program = find(argv[0]);
    autotext struct text errors = {0};
    struct error error;
    uint64_t number;
    int passed = -1;

    for (const char **word = argv; *word; word++) {
        const char *fd = string_after(*word, "/dev/fd/") ?: string_after(*word, "/proc/self/fd/");

        if (fd && string_to_number(fd, INT32_MAX, &number)) {
            passed = (int)number;
            *word = "/proc/self/fd/3";
        }
    }
    int status = child_run(&(struct child){.path = program,
                                           .argv = argv,
                                           .environment = environment.items,
                                           .input = input,
                                           .input_length = strlen(input),
                                           .output = said,
                                           .errors = &errors,
                                           .limit = MOST_OUTPUT,
                                           .extra_fds = &passed,
                                           .extra_count = 1},
                           &error);
    if (status < 0)
        die("%s %s", program, error.what);
    if (status != 0) {
        text_clear(said);
        text_add(said, text_string(&errors));
    }
    return status == 0;
}

void tool_digest_start(void)
{
    static char buffer[64 << 10];
    autofree char *program = find("sha256sum");
    struct child child = {.path = program, .argv = (const char *[]){"sha256sum", NULL}};
    int ends[2];

    signal(SIGCHLD, SIG_DFL);
    signal(SIGPIPE, SIG_IGN);
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0 ||
        (digester = child_start(&child, (int[]){ends[1], ends[1], ends[1]}, 3)) < 0 ||
        !(digester_socket = fdopen(ends[0], "w")))
        die_errno("cannot start %s", program);
    close(ends[1]);
    setvbuf(digester_socket, buffer, _IOFBF, sizeof(buffer));
}

void tool_digest_add(const char *bytes, size_t length)
{
    fwrite(bytes, 1, length, digester_socket);
}

char *tool_digest_finish(void)
{
    autotext struct text said = {0};
    int fd = fileno(digester_socket);
    bool fed = fflush(digester_socket) == 0 && !ferror(digester_socket);

    shutdown(fd, SHUT_WR);
    file_read_fd(fd, MOST_OUTPUT, &said);
    fclose(digester_socket);
    if (process_wait(digester) != 0 || !fed ||
        strspn(text_string(&said), "0123456789abcdef") != SHA256_DIGITS)
        die("cannot take the log's digest: %s", text_string(&said));
    return xstrndup(said.data, SHA256_DIGITS);
}
