/* SPDX-License-Identifier: MIT */
/*
 * agentjail-vm-init is the first process of a virtual machine, and the guest's side of its link.
 * Nothing outside trusts it. Once it has set up the machine it touches no file of the box, so it
 * answers even while the file server waits.
 */
#include <fcntl.h>
#include <pty.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "base/loop.h"
#include "base/process.h"
#include "base/report.h"
#include "base/signals.h"
#include "tiers/guest/vm/forward.h"
#include "tiers/guest/vm/leader.h"
#include "tiers/guest/vm/shrinker.h"
#include "tiers/guest/vm/system.h"
#include "tiers/vm/link.h"
#include "tiers/vm/loopback.h"

enum {
    ALIVE_MS = 1000,
    MOST_FILES = 1 << 16,
    /* The host's time is late by however long it was under way. */
    MOST_AHEAD_MS = 1000,
};

struct session {
    uint32_t number;
    pid_t leader; /* 0 while its channels are being opened */
    int ends[VM_COMMAND + 1];
};

static VEC(struct session) sessions;
static bool is_set_up;
static uint64_t asked_at;

static struct session *session_for(uint32_t number)
{
    vec_each (session, &sessions)
        if (session->number == number && !session->leader)
            return session;
    vec_push(&sessions, (struct session){number, 0, {-1, -1, -1, -1, -1}});
    return &sessions.items[sessions.count - 1];
}

/* Returns init's end of a channel for a command, and stores the command's. */
static int make_ends(enum vm_purpose kind, int *theirs)
{
    int ends[2];
    int made = kind == VM_COMMAND    ? socketpair(AF_UNIX, SOCK_STREAM, 0, ends)
               : kind == VM_TERMINAL ? openpty(&ends[0], &ends[1], NULL, NULL, NULL)
                                     : pipe(ends);
    int ours = kind == VM_INPUT;

    if (made < 0)
        return -1;
    fcntl(ends[ours], F_SETFL, O_NONBLOCK);
    fcntl(ends[!ours], F_SETFD, FD_CLOEXEC);
    *theirs = ends[!ours];
    return ends[ours];
}

static void start_leader(struct session *session)
{
    session->leader = fork();
    if (session->leader == 0)
        leader_main(session->ends);
    for (size_t i = 0; i < ARRAY_LEN(session->ends); i++)
        release_fd(&session->ends[i]);
}

static struct link_ends on_opened(uint32_t purpose)
{
    enum vm_purpose kind = VM_KIND(purpose);

    if (kind == VM_LOOPBACK) {
        struct link_ends ends = link_ends_of(loopback_connect((uint16_t)VM_NUMBER(purpose)));

        ends.greets = true;
        return ends;
    }
    if (kind > VM_COMMAND)
        return link_ends_of(-1);
    struct session *session = session_for(VM_NUMBER(purpose));
    int ours = make_ends(kind, &session->ends[kind]);

    if (kind == VM_COMMAND)
        start_leader(session);
    if (kind >= VM_TERMINAL)
        return link_ends_of(ours);
    return kind == VM_INPUT ? (struct link_ends){-1, ours, false}
                            : (struct link_ends){ours, -1, false};
}

static void reap(int signal)
{
    (void)signal;
    for (pid_t child; (child = waitpid(-1, NULL, WNOHANG | __WALL)) > 0;) {
        vec_each (session, &sessions) {
            if (session->leader != child)
                continue;
            for (int kind = VM_OUTPUT; kind <= VM_TERMINAL; kind++)
                link_finish(VM_PURPOSE(kind, session->number));
            *session = sessions.items[--sessions.count];
            break;
        }
    }
}

/* The host stamps the files, so make needs a clock here that is not behind. */
static void follow_time(struct timespec host)
{
    struct timespec own;

    clock_gettime(CLOCK_REALTIME, &own);
    int64_t ahead = (own.tv_sec - host.tv_sec) * 1000 + (own.tv_nsec - host.tv_nsec) / 1000000;
    if (ahead < 0 || (ahead > MOST_AHEAD_MS && loop_now() - asked_at < MOST_AHEAD_MS / 10))
        clock_settime(CLOCK_REALTIME, &host);
}

static void set_up(const struct vm_setup *setup)
{
    system_enter(setup);
    file_write_string(AT_FDCWD, "/proc/self/oom_score_adj", "-1000");
    forward_sockets(setup);
    if (fork() == 0) {
        process_close_others(NULL, 0);
        shrinker_main(setup->open_files);
    }
    is_set_up = true;
}

static bool on_noted(uint16_t kind, const void *bytes, size_t length)
{
    union {
        struct timespec time;
        struct vm_setup setup;
        struct vm_ports ports;
    } note = {0};

    if (length > sizeof(note))
        return false;
    memcpy(&note, bytes, length);
    if (kind == VM_TIME)
        follow_time(note.time);
    else if (kind == VM_SETUP)
        set_up(&note.setup);
    else if (kind == VM_PORTS)
        forward_ports(&note.ports);
    return true;
}

static void on_failed(const char *why)
{
    die("the guest has lost the host, since %s", why);
}

static void say_alive(struct timer *timer)
{
    if (is_set_up)
        loopback_announce();
    asked_at = loop_now();
    link_note(VM_ALIVE, "", 0);
    loop_after(timer, ALIVE_MS);
}

int main(void)
{
    static const struct link_events events = {on_opened, on_noted, on_failed};
    static struct timer alive = {.fire = say_alive};
    sigset_t all;

    if (getpid() != 1)
        die("this program is the first process of a virtual machine; use agentjail --tier vm");
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){MOST_FILES, MOST_FILES});
    loop_init();
    signals_handle(SIGCHLD, reap);
    link_start(system_boot(), false, &events);
    say_alive(&alive);
    for (;;)
        loop_turn();
}
