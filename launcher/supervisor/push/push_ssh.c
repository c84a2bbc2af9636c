/* SPDX-License-Identifier: MIT */
#include "supervisor/push/push_ssh.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/child.h"
#include "base/path.h"
#include "base/process.h"
#include "host/install.h"
#include "plan/remotes.h"
#include "policy/decide.h"
#include "supervisor/box/box_listen.h"
#include "supervisor/box/run_dir.h"
#include "supervisor/events/emit.h"
#include "supervisor/events/log.h"
#include "supervisor/push/push_check.h"

#define RELAY "agentjail-ssh-relay"
#define FAILURE_HINT \
    "ssh ran outside the box, with no terminal; if it has a question, ask the user to run " \
    "`git fetch` once, or to add the key to an ssh-agent"

enum {
    MAX_SESSIONS = 8, /* further ones wait in the socket's queue */
    REQUEST_MS = 10000,
    EXIT_POLL_MS = 2,
    EXIT_MS = 5000, /* for ssh to end after its output has */
    RETRY_MS = 100,
    SSH_PORT = 22,
    SSH_FAILED = 255,
};

struct ssh_session {
    enum {
        SESSION_NEW,
        SESSION_ANSWERED, /* with a refusal, with PUSH_DIRECT, or with ssh's status */
        SESSION_LOGGING,
        SESSION_RUNNING,
        SESSION_ENDING,
    } stage;
    struct msgq queue;
    pid_t relay;
    pid_t ssh; /* 0 before it starts and after it is reaped */
    struct timer timer;
    uint64_t deadline;
    struct receipt receipt;
    bool is_push;
    bool version2;
    uint64_t sent, received;
    struct push_check check;
};

static const struct policy *policy;
static struct watch listener = {.fd = -1};
static VEC(struct ssh_session *) sessions;

static void send_with(struct ssh_session *session, struct inspector_message note,
                      struct fdpass_fds *fds)
{
    note.type = INSPECTOR_NOTE;
    inspector_send(&session->queue, &note, fds);
}

static void send_note(struct push_check *check, struct inspector_message note)
{
    send_with(CONTAINER_OF(check, struct ssh_session, check), note, NULL);
}

static void answer(struct ssh_session *session, enum push_note kind, unsigned status,
                   const char *text)
{
    session->stage = SESSION_ANSWERED;
    send_with(session, (struct inspector_message){.flags = kind, .status = status, .texts = {text}},
              NULL);
}

static struct event event_for(const struct ssh_session *session, enum event_kind kind)
{
    const struct remote *remote = session->check.remote;
    struct event event = {.kind = kind, .host = remote->host, .port = remote->port};

    field_string(&event.fields, "remote", remote->name);
    field_string(&event.fields, "service", session->is_push ? "push" : "fetch");
    return event;
}

static void log_close(struct ssh_session *session, const char *error)
{
    struct event event = event_for(session, EVENT_CLOSE);

    event.bytes_out = session->sent;
    event.bytes_in = session->received;
    event.reason = error;
    event_emit(&event);
}

/* ssh leads a session, so this also reaches what a wrapper or a ProxyCommand started. */
static void kill_ssh(struct ssh_session *session)
{
    kill(-session->ssh, SIGKILL);
    process_wait(session->ssh);
    session->ssh = 0;
}

static void close_session(struct ssh_session *session)
{
    if (session->ssh > 0) {
        kill_ssh(session);
        log_close(session, "it was cut off");
    }
    msgq_close(&session->queue);
    loop_cancel(&session->timer);
    receipt_cancel(&session->receipt);
    push_check_end(&session->check);
    kill(session->relay, SIGKILL);
    process_wait(session->relay);
    vec_each (slot, &sessions)
        if (*slot == session)
            *slot = sessions.items[--sessions.count];
    free(session);
    if (listener.fd >= 0)
        loop_watch(&listener, EPOLLIN);
}

static void on_timer(struct timer *timer)
{
    struct ssh_session *session = CONTAINER_OF(timer, struct ssh_session, timer);
    int status = SSH_FAILED;
    int raw;

    if (session->stage != SESSION_ENDING) {
        close_session(session);
        return;
    }
    if (waitpid(session->ssh, &raw, WNOHANG) == session->ssh) {
        status = process_exit_status(raw);
        session->ssh = 0;
    } else if (loop_now() < session->deadline) {
        loop_after(timer, EXIT_POLL_MS);
        return;
    } else {
        kill_ssh(session);
    }
    autofree char *error = status ? xasprintf("ssh ended with status %d", status) : NULL;
    log_close(session, error);
    answer(session, PUSH_STATUS, (unsigned)status,
           status == SSH_FAILED && session->received == 0 ? FAILURE_HINT : NULL);
}

static char *command_for(const struct remote *remote, bool is_push)
{
    return xasprintf("git-%s-pack '%s'", is_push ? "receive" : "upload", remote->path);
}

/* Every word comes from the remote as it was at the start, and none from the box. */
static pid_t run_ssh(const struct ssh_session *session, const int streams[3])
{
    const struct remotes *remotes = remotes_get();
    const struct remote *remote = session->check.remote;
    bool version2 = session->version2 && remotes->ssh_is_openssh;
    autofree char *script = xasprintf(
        "%s%s \"$@\"", version2 ? "export GIT_PROTOCOL=version=2; " : "", remotes->ssh_command);
    autofree char *port = xasprintf("%u", remote->named_port);
    autofree char *command = command_for(remote, session->is_push);
    const char *argv[11] = {"sh", "-c", script, "ssh"};
    size_t count = 4;

    if (version2) {
        argv[count++] = "-o";
        argv[count++] = "SendEnv=GIT_PROTOCOL";
    }
    if (remote->named_port) {
        argv[count++] = "-p";
        argv[count++] = port;
    }
    argv[count++] = remote->destination;
    argv[count] = command;
    return child_start(&(struct child){.path = "/bin/sh",
                                       .argv = argv,
                                       .environment = (char *const *)remotes->environment.items,
                                       .folder = "/",
                                       .detached = true},
                       streams, 3);
}

static bool start_ssh(struct ssh_session *session)
{
    struct fdpass_fds for_ssh = {0};
    struct fdpass_fds for_relay = {0};
    int ends[2];

    while (for_ssh.count < 3 && pipe2(ends, O_CLOEXEC) == 0) {
        bool is_input = for_ssh.count == STDIN_FILENO;

        for_ssh.fds[for_ssh.count++] = ends[!is_input];
        for_relay.fds[for_relay.count++] = ends[is_input];
        fcntl(ends[is_input], F_SETFL, O_NONBLOCK);
    }
    pid_t ssh = for_ssh.count == 3 ? run_ssh(session, for_ssh.fds) : -1;
    fdpass_close_fds(&for_ssh);
    if (ssh < 0) {
        fdpass_close_fds(&for_relay);
        return false;
    }
    session->ssh = ssh;
    session->stage = SESSION_RUNNING;
    send_with(session, (struct inspector_message){.flags = PUSH_START, .status = session->is_push},
              &for_relay);
    return true;
}

static void on_logged(struct receipt *receipt, bool written)
{
    struct ssh_session *session = CONTAINER_OF(receipt, struct ssh_session, receipt);

    if (!written) {
        answer(session, PUSH_REFUSE, 0, "the log cannot be written");
        return;
    }
    struct event event = event_for(session, EVENT_CONNECT);
    event.logged = true;
    event_emit(&event);
    if (!start_ssh(session)) {
        log_close(session, "ssh could not be started");
        answer(session, PUSH_REFUSE, 0, "ssh could not be started outside the box");
    }
}

static const struct remote *find_remote(const struct inspector_message *request, bool is_push)
{
    vec_each (item, &remotes_get()->list) {
        const struct remote *remote = *item;
        autofree char *command = remote->uses_ssh ? command_for(remote, is_push) : NULL;

        if (command && (remote->takes_pushes || !is_push) &&
            string_equal(request->texts[0], remote->destination) &&
            (request->port ?: SSH_PORT) == remote->port && string_equal(request->texts[1], command))
            return remote;
    }
    return NULL;
}

static void refuse(struct ssh_session *session, const struct inspector_message *request,
                   struct event event)
{
    autofree char *subject = xasprintf("ssh %.200s %.300s", request->texts[0], request->texts[1]);
    autofree char *escaped = string_escaped(subject);
    autofree char *text = xasprintf("refused %s: %s", escaped, event.reason);

    event.kind = EVENT_CONNECT;
    event.refused = true;
    event.subject = subject;
    event_emit(&event);
    run_dir_flush();
    answer(session, PUSH_REFUSE, 0, text);
}

static void take_request(struct ssh_session *session, const struct inspector_message *request)
{
    static char text[] = "--push";
    static const struct rule by_push = {.text = text};
    const char *sign = strrchr(request->texts[0], '@');
    char host[HOSTNAME_SIZE];

    string_copy(host, sizeof(host), sign ? sign + 1 : request->texts[0]);
    string_lower(host);
    struct destination to = remote_place_of(host, request->port ?: SSH_PORT);
    struct verdict verdict = decide_destination(policy, to);
    enum outcome outcome = decide_outcome(policy, to, &verdict);
    struct event refusal = {.host = host, .port = to.port};

    session->is_push = string_after(request->texts[1], "git-receive-pack ") != NULL;
    session->version2 = request->status != 0;
    session->check.remote = find_remote(request, session->is_push);
    if (outcome == OUTCOME_DENIED || outcome == OUTCOME_OFFLINE) {
        refusal.rule = verdict.rule;
        refusal.reason = verdict.rule ? "denied by a rule" : "the run is offline";
        refuse(session, request, refusal);
    } else if (session->check.remote) {
        struct event event = event_for(session, EVENT_CONNECT);

        event.rule = &by_push;
        session->stage = SESSION_LOGGING;
        session->receipt.done = on_logged;
        loop_cancel(&session->timer);
        log_commit(&event, &session->receipt);
    } else if (outcome == OUTCOME_ALLOWED || outcome == OUTCOME_ASK) {
        answer(session, PUSH_DIRECT, 0, NULL);
    } else {
        refusal.reason = "--push serves only git's fetch and push, for the remotes that the "
                         "workspace had at the start";
        refuse(session, request, refusal);
    }
}

static bool on_received(struct msgq *queue, const char *bytes, size_t length,
                        struct fdpass_fds *fds)
{
    struct ssh_session *session = CONTAINER_OF(queue, struct ssh_session, queue);
    struct inspector_message note;

    (void)fds;
    if (!inspector_decode(bytes, length, &note))
        return false;
    if (session->stage == SESSION_NEW && note.flags == PUSH_REQUEST) {
        take_request(session, &note);
    } else if (session->stage != SESSION_RUNNING) {
        return false;
    } else if (note.flags == PUSH_SENT) {
        session->sent = note.sent;
    } else if (note.flags == PUSH_ENDED) {
        session->received = note.sent;
        session->stage = SESSION_ENDING;
        session->deadline = loop_now() + EXIT_MS;
        loop_after(&session->timer, 0);
    } else {
        return session->is_push && push_check_take(&session->check, &note);
    }
    return true;
}

static void on_ended(struct msgq *queue)
{
    close_session(CONTAINER_OF(queue, struct ssh_session, queue));
}

static bool open_session(int box)
{
    autofree char *program = path_join(install_helpers(), RELAY);
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return false;
    autoclose int ours = ends[0];
    autoclose int its = ends[1];
    int fds[] = {-1, -1, -1, [HELPER_FD] = its, [RELAY_BOX_FD] = box};
    pid_t relay = child_start(
        &(struct child){.path = program, .argv = (const char *[]){RELAY, NULL}, .detached = true},
        fds, ARRAY_LEN(fds));
    if (relay < 0)
        return false;
    struct ssh_session *session = xcalloc(1, sizeof(*session));
    *session = (struct ssh_session){.queue = {.received = on_received, .ended = on_ended},
                                    .relay = relay,
                                    .timer.fire = on_timer,
                                    .check = {.policy = policy, .send = send_note}};
    vec_push(&sessions, session);
    bool opened = msgq_open(&session->queue, take_fd(&ours));
    loop_after(&session->timer, opened ? REQUEST_MS : 0);
    return opened;
}

static void on_retry(struct timer *timer)
{
    (void)timer;
    if (listener.fd >= 0 && sessions.count < MAX_SESSIONS)
        loop_watch(&listener, EPOLLIN);
}

static void on_connection(struct watch *watch, uint32_t events)
{
    static struct timer retry = {.fire = on_retry};
    autoclose int box = accept4(watch->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

    (void)events;
    if (box >= 0 && !open_session(box))
        event_trouble("git's connection over ssh was dropped: %s", strerror(errno));
    if (box < 0)
        loop_after(&retry, RETRY_MS);
    if (box < 0 || sessions.count == MAX_SESSIONS)
        loop_watch(watch, 0);
}

void push_ssh_start(const struct policy *run_policy, int run_dir)
{
    if (!remotes_get()->ssh_command)
        return;
    policy = run_policy;
    listener.ready = on_connection;
    if (!box_listen(run_dir, PUSH_SOCKET_NAME, &listener))
        die_errno("--push cannot listen for the box's git");
}

void push_ssh_finish(void)
{
    loop_close(&listener);
    while (sessions.count > 0)
        close_session(sessions.items[0]);
}
