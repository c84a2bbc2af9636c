/* SPDX-License-Identifier: MIT */
/* This process reads nothing that a caller sends. It only counts callers, by peer credentials. */
#include "bpf/loader/server.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/process.h"
#include "base/report.h"
#include "base/text.h"
#include "bpf/loader/session.h"
#include "bpf/protocol.h"

enum {
    BOXES_PER_USER = 64,
    BOXES_IN_ALL = 1024,
    SYSTEMD_FD = 3,
    RETRY_PAUSE_US = 100000,
};

static struct seat {
    pid_t server; /* 0 if it is free */
    uid_t user;
} seats[BOXES_IN_ALL];

static bool is_socket_activated(void)
{
    uint64_t pid;

    return string_equal(getenv("LISTEN_FDS"), "1") &&
           string_to_number(getenv("LISTEN_PID") ?: "", INT32_MAX, &pid) && (pid_t)pid == getpid();
}

static int listen_by_hand(void)
{
    static const struct sockaddr_un place = {AF_UNIX, PROTOCOL_SOCKET};
    const struct sockaddr *address = (const struct sockaddr *)&place;
    autoclose int probe = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    int listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);

    if (connect(probe, address, sizeof(place)) == 0 || errno == EAGAIN)
        die("another agentjail-bpfd already listens at " PROTOCOL_SOCKET);
    if (errno == ECONNREFUSED)
        unlink(PROTOCOL_SOCKET);
    mode_t mask = umask(0111);
    if (bind(listener, address, sizeof(place)) < 0 || listen(listener, SOMAXCONN) < 0)
        die_errno("cannot listen at " PROTOCOL_SOCKET);
    umask(mask);
    return listener;
}

static void free_seats(void)
{
    for (pid_t ended; (ended = waitpid(-1, NULL, WNOHANG)) > 0;)
        for (struct seat *seat = seats; seat < seats + ARRAY_LEN(seats); seat++)
            if (seat->server == ended)
                seat->server = 0;
}

static struct seat *find_seat(uid_t user, struct error *error)
{
    struct seat *vacant = NULL;
    int taken = 0;

    for (struct seat *seat = seats; seat < seats + ARRAY_LEN(seats); seat++) {
        if (!seat->server)
            vacant = seat;
        else if (seat->user == user)
            taken++;
    }
    if (vacant && taken < BOXES_PER_USER)
        return vacant;
    error_set_with_fix(error,
                       error_of("agentjail-bpfd serves at most %d boxes for a user, and %d in all",
                                BOXES_PER_USER, BOXES_IN_ALL),
                       "end one (see `agentjail ps`), or use --bpf auto");
    return NULL;
}

static void admit(int listener)
{
    autoclose int caller = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    struct ucred peer;
    struct error error;

    if (caller < 0 && errno != EAGAIN)
        usleep(RETRY_PAUSE_US);
    if (caller < 0 || !session_peer(caller, &peer))
        return;
    struct seat *seat = find_seat(peer.uid, &error);
    pid_t server = seat ? fork() : -1;

    if (server == 0) {
        process_close_others(&caller, 1);
        _exit(session_serve(caller) ? 0 : EXIT_FAILED);
    }
    if (server > 0)
        *seat = (struct seat){server, peer.uid};
    else
        session_turn_away(caller, seat ? "agentjail-bpfd cannot start a process" : error.what);
}

static int catch_signals(void)
{
    static const int caught[] = {SIGCHLD, SIGTERM, SIGINT, SIGHUP};
    sigset_t set;

    signal(SIGCHLD, SIG_DFL);
    sigemptyset(&set);
    for (size_t i = 0; i < ARRAY_LEN(caught); i++)
        sigaddset(&set, caught[i]);
    sigprocmask(SIG_BLOCK, &set, NULL);
    return signalfd(-1, &set, SFD_CLOEXEC);
}

void server_run(void)
{
    bool activated = is_socket_activated();
    autoclose int signals = catch_signals();
    autoclose int listener = activated ? SYSTEMD_FD : listen_by_hand();
    struct pollfd waiting[] = {{signals, POLLIN, 0}, {listener, POLLIN, 0}};
    struct signalfd_siginfo received = {.ssi_signo = SIGCHLD};

    if (signals < 0 || fcntl(listener, F_SETFL, O_NONBLOCK) < 0)
        die_errno("agentjail-bpfd cannot wait for callers");
    while (received.ssi_signo == SIGCHLD) {
        if (poll(waiting, ARRAY_LEN(waiting), -1) < 0)
            continue;
        if (waiting[0].revents)
            (void)!read(signals, &received, sizeof(received));
        free_seats();
        if (waiting[1].revents)
            admit(listener);
    }
    /* The boxes that are running keep their own processes, and their hooks. */
    if (!activated)
        unlink(PROTOCOL_SOCKET);
}
