/* SPDX-License-Identifier: MIT */
/*
 * agentjail-ssh-relay: carries one of git's conversations between a box and an ssh that the
 * supervisor runs. It holds back the commands of a push until the supervisor has judged them. Its
 * filter lets it use only the descriptors that it is given. See proto/push_proto.h.
 */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/process.h"
#include "base/report.h"
#include "git_ssh/wire.h"
#include "inspector/push_notes.h"
#include "seccomp-profiles/filter.h"

/* One direction. Nothing more is read for it while it has bytes to write. */
struct queue {
    struct text bytes;
    size_t written;
    uint64_t total;
};

static enum {
    GATHERING, /* the commands of a push */
    PASSING,
    DISCARDING,
} input;
static struct text gathered;
static struct queue to_ssh, to_box;
static int ssh_input = -1, ssh_output = -1, ssh_errors = -1;
static bool box_ended;
static uint64_t received;
static char block[WIRE_MAX_CONTENT];

static void tell(const void *unused, struct inspector_message note)
{
    static char bytes[INSPECTOR_LIMIT];

    (void)unused;
    note.type = INSPECTOR_NOTE;
    if (!fdpass_send(HELPER_FD, bytes, inspector_encode(&note, bytes), NULL))
        _exit(EXIT_FAILED);
}

/* The texts last until the next call. */
static struct inspector_message await_note(struct fdpass_fds *fds)
{
    static char bytes[INSPECTOR_LIMIT];
    struct inspector_message note;
    ssize_t length = fdpass_receive(HELPER_FD, bytes, sizeof(bytes), fds);

    if (length <= 0 || !inspector_decode(bytes, (size_t)length, &note))
        _exit(EXIT_FAILED);
    return note;
}

static void add_frames(enum wire_kind kind, const char *bytes, size_t length)
{
    do {
        struct wire_frame frame = {kind, length < WIRE_MAX_CONTENT ? length : WIRE_MAX_CONTENT};

        text_add_bytes(&to_box.bytes, &frame, sizeof(frame));
        text_add_bytes(&to_box.bytes, bytes, frame.length);
        bytes += frame.length;
        length -= frame.length;
    } while (length > 0);
}

/* False if the reader has gone. */
static bool write_some(struct queue *queue, int fd)
{
    ssize_t done =
        write(fd, queue->bytes.data + queue->written, queue->bytes.length - queue->written);

    if (done < 0 && errno == EAGAIN)
        return true;
    queue->total += done < 0 ? 0 : (size_t)done;
    queue->written += done < 0 ? 0 : (size_t)done;
    if (done < 0 || queue->written == queue->bytes.length) {
        text_clear(&queue->bytes);
        queue->written = 0;
    }
    return done >= 0;
}

static bool await_box(short events)
{
    return poll(&(struct pollfd){RELAY_BOX_FD, events, 0}, 1, -1) > 0;
}

static _Noreturn void finish(void)
{
    while (to_box.bytes.length > 0 && await_box(POLLOUT))
        write_some(&to_box, RELAY_BOX_FD);
    _exit(0);
}

static _Noreturn void finish_with(unsigned status, const char *message)
{
    autofree char *line = xasprintf("agentjail: %s\n", message);

    if (*message)
        add_frames(WIRE_ERRORS, line, strlen(line));
    add_frames(WIRE_EXIT, &(char){(char)status}, 1);
    finish();
}

/* Returns once the supervisor has started ssh. */
static void take_request(void)
{
    static struct wire_request request;
    struct fdpass_fds fds;

    for (size_t done = 0; done < sizeof(request);) {
        await_box(POLLIN);
        ssize_t got = read(RELAY_BOX_FD, (char *)&request + done, sizeof(request) - done);
        if (got <= 0)
            _exit(0);
        done += (size_t)got;
    }
    request.destination[sizeof(request.destination) - 1] = '\0';
    request.command[sizeof(request.command) - 1] = '\0';
    tell(NULL, (struct inspector_message){.flags = PUSH_REQUEST,
                                          .port = request.port,
                                          .status = request.version2 != 0,
                                          .texts = {request.destination, request.command}});
    struct inspector_message answer = await_note(&fds);
    if (answer.flags == PUSH_DIRECT) {
        add_frames(WIRE_DIRECT, "", 0);
        finish();
    }
    if (answer.flags != PUSH_START || fds.count != 3)
        finish_with(WIRE_FAILED, answer.texts[0]);
    ssh_input = fds.fds[0];
    ssh_output = fds.fds[1];
    ssh_errors = fds.fds[2];
    input = answer.status ? GATHERING : PASSING;
    add_frames(WIRE_STARTED, "", 0);
}

static bool is_allowed(struct git_push *push)
{
    struct inspector_message note;

    push_notes_send(push, tell, NULL);
    if (push->fault)
        return false;
    do
        note = await_note(NULL);
    while (!push_notes_take(push, &note));
    return note.status;
}

static void check_push(void)
{
    static struct git_push push;
    autotext struct text reply = {0};
    enum git_push_result result = git_push_parse(gathered.data, gathered.length, &push);

    if (result == GIT_PUSH_INCOMPLETE)
        return;
    bool is_empty = result == GIT_PUSH_COMPLETE && push.commands.count == 0;
    if (!is_empty && is_allowed(&push)) {
        text_add_bytes(&to_ssh.bytes, gathered.data, gathered.length);
        input = PASSING;
        return;
    }
    /* The server gets a push with no command, and ends without an error. */
    text_add(&to_ssh.bytes, "0000");
    input = DISCARDING;
    if (!is_empty) {
        git_push_refuse(&push, &reply);
        add_frames(WIRE_OUTPUT, reply.data, reply.length);
    }
}

static void read_box(void)
{
    ssize_t got = read(RELAY_BOX_FD, block, sizeof(block));

    if (got <= 0) {
        box_ended = got == 0 || errno != EAGAIN;
    } else if (input == GATHERING) {
        text_add_bytes(&gathered, block, (size_t)got);
        check_push();
    } else if (input == PASSING && ssh_input >= 0) {
        text_add_bytes(&to_ssh.bytes, block, (size_t)got);
    }
}

static void read_ssh(int *fd, enum wire_kind kind)
{
    ssize_t got = read(*fd, block, sizeof(block));

    if (got > 0)
        add_frames(kind, block, (size_t)got);
    else if (got == 0 || errno != EAGAIN)
        release_fd(fd);
    received += got > 0 && kind == WIRE_OUTPUT ? (size_t)got : 0;
}

static void turn(void)
{
    bool up = to_ssh.bytes.length > 0;
    bool down = to_box.bytes.length > 0;
    struct pollfd waits[] = {
        {RELAY_BOX_FD, (short)((up || box_ended ? 0 : POLLIN) | (down ? POLLOUT : 0)), 0},
        {up ? ssh_input : -1, POLLOUT, 0},
        {down ? -1 : ssh_output, POLLIN, 0},
        {down ? -1 : ssh_errors, POLLIN, 0},
    };

    if (poll(waits, ARRAY_LEN(waits), -1) < 0 || waits[0].revents & (POLLHUP | POLLERR) ||
        (waits[0].revents & POLLOUT && !write_some(&to_box, RELAY_BOX_FD))) {
        /* The client has gone, so nobody reads what ssh has to say. */
        box_ended = true;
        release_fd(&ssh_output);
        return;
    }
    if (waits[0].revents & POLLIN)
        read_box();
    if (waits[1].revents && !write_some(&to_ssh, ssh_input))
        release_fd(&ssh_input);
    if (waits[2].revents)
        read_ssh(&ssh_output, WIRE_OUTPUT);
    if (waits[3].revents)
        read_ssh(&ssh_errors, WIRE_ERRORS);
    if (to_ssh.bytes.length == 0 && (box_ended || input == DISCARDING))
        release_fd(&ssh_input);
}

int main(void)
{
    int type;

    if (getsockopt(HELPER_FD, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof(type)}) < 0)
        die("agentjail-ssh-relay is a part of agentjail, and is not run by hand");
    if (prctl(PR_SET_DUMPABLE, 0L, 0L, 0L, 0L) < 0 ||
        prctl(PR_SET_PDEATHSIG, (long)SIGKILL, 0L, 0L, 0L) < 0 ||
        signal(SIGPIPE, SIG_IGN) == SIG_ERR)
        die_errno("the relay cannot tie itself to agentjail");
    filter_apply(&filter_relay);

    take_request();
    while (ssh_output >= 0)
        turn();
    release_fd(&ssh_input);
    tell(NULL, (struct inspector_message){.flags = PUSH_SENT, .sent = to_ssh.total});
    tell(NULL, (struct inspector_message){.flags = PUSH_ENDED, .sent = received});
    struct inspector_message end = await_note(NULL);
    if (ssh_errors >= 0)
        read_ssh(&ssh_errors, WIRE_ERRORS);
    /* git reads a refusal only after it has written its whole pack. */
    while (input == DISCARDING && !box_ended)
        turn();
    finish_with(end.status, end.texts[0]);
}
