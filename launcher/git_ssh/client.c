/* SPDX-License-Identifier: MIT */
/*
 * agentjail-ssh: what git runs for ssh in a box under --push. It hands git's request to the relay
 * outside, and protects nothing itself.
 */
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/file.h"
#include "base/report.h"
#include "git_ssh/wire.h"
#include "proto/push_proto.h"

static char block[WIRE_MAX_CONTENT];

static _Noreturn void run_own_ssh(char **argv)
{
    argv[0] = (char *)"ssh";
    execvp(argv[0], argv);
    die_errno("cannot run ssh");
}

/* git passes its options, the destination and one command. Anything else is not git's. */
static bool read_arguments(int argc, char **argv, struct wire_request *request)
{
    uint64_t port = 0;

    opterr = 0;
    for (int option; (option = getopt(argc, argv, "+46o:p:")) != -1;)
        if (option == '?' || (option == 'p' && !string_to_number(optarg, UINT16_MAX, &port)))
            return false;
    request->port = (uint16_t)port;
    request->version2 = string_equal(getenv("GIT_PROTOCOL"), "version=2");
    return argc - optind == 2 &&
           string_copy(request->destination, sizeof(request->destination), argv[optind]) &&
           string_copy(request->command, sizeof(request->command), argv[optind + 1]);
}

static void receive(int relay, void *bytes, size_t length)
{
    for (size_t done = 0; done < length;) {
        ssize_t got = read(relay, (char *)bytes + done, length - done);

        if (got <= 0)
            die("the relay for git over ssh has ended");
        done += (size_t)got;
    }
}

/* A child does this, so that neither direction can hold up the other. */
static void start_sending(int relay)
{
    pid_t child = fork();

    if (child < 0)
        die_errno("cannot relay git's input");
    if (child > 0)
        return;
    prctl(PR_SET_PDEATHSIG, (long)SIGKILL, 0L, 0L, 0L);
    close(STDOUT_FILENO);
    close(STDERR_FILENO);
    for (ssize_t got; (got = read(STDIN_FILENO, block, sizeof(block))) > 0;)
        if (!file_write_all(relay, block, (size_t)got))
            break;
    shutdown(relay, SHUT_WR);
    _exit(0);
}

int main(int argc, char **argv)
{
    static struct wire_request request;
    struct sockaddr_un address = {AF_UNIX, "/run/agentjail/" PUSH_SOCKET_NAME};
    int relay = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

    if (!read_arguments(argc, argv, &request))
        run_own_ssh(argv);
    if (connect(relay, (struct sockaddr *)&address, sizeof(address)) < 0 ||
        !file_write_all(relay, &request, sizeof(request)))
        die_errno("cannot reach %s, which a box has under --push", address.sun_path);
    for (struct wire_frame frame;;) {
        receive(relay, &frame, sizeof(frame));
        receive(relay, block, frame.length);
        if (frame.kind == WIRE_DIRECT)
            run_own_ssh(argv);
        else if (frame.kind == WIRE_STARTED)
            start_sending(relay);
        else if (frame.kind == WIRE_EXIT)
            return (unsigned char)block[0];
        else if (frame.kind == WIRE_ERRORS)
            file_write_all(STDERR_FILENO, block, frame.length);
        else if (!file_write_all(STDOUT_FILENO, block, frame.length))
            return WIRE_FAILED;
    }
}
