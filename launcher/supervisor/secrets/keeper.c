/* SPDX-License-Identifier: MIT */
#include "supervisor/secrets/keeper.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/process.h"
#include "base/text.h"
#include "host/command.h"
#include "host/host.h"
#include "host/identity.h"
#include "proto/fdpass.h"

struct keeper {
    const struct secret *secret;
    int socket;
    char value[SECRET_VALUE_ROOM]; /* empty unless there is one to revoke */
};

bool keeper_send(int socket, enum keeper_word word, const char *text, const struct error *error)
{
    struct keeper_message message = {.word = word};

    if (error)
        message.error = *error;
    string_copy(message.text, sizeof(message.text), text);
    bool sent = fdpass_send(socket, &message,
                            offsetof(struct keeper_message, text) + strlen(message.text) + 1, NULL);
    explicit_bzero(&message, sizeof(message));
    return sent;
}

bool keeper_receive(int socket, struct keeper_message *message)
{
    ssize_t length;

    /* A peer that left a message unread causes one error, before what it had sent is delivered. */
    do
        length = fdpass_receive(socket, message, sizeof(*message), NULL);
    while (length < 0 && (errno == ECONNRESET || errno == EINTR));
    return length > 0;
}

/* A command's error lacks a subject, as in "exited with 1". This adds one, and returns false. */
static bool name_subject(struct error *error, const char *subject)
{
    autofree char *what = xasprintf("%s %s", subject, error->what);

    string_copy(error->what, sizeof(error->what), what);
    return false;
}

static void retire(struct keeper *keeper)
{
    struct host_command job = {.command = keeper->secret->revoke,
                               .input = keeper->value,
                               .milliseconds = KEEPER_COMMAND_MS,
                               .cancel = -1};
    struct error error;

    if (!*keeper->value)
        return;
    bool revoked = host_command_run(&job, &error) || name_subject(&error, "the command");
    bool sent = revoked ? keeper_send(keeper->socket, KEEPER_REVOKED, "", NULL)
                        : keeper_send(keeper->socket, KEEPER_NOT_REVOKED, "", &error);
    if (!revoked && !sent)
        report_because(&error, "secret %s was not revoked", keeper->secret->name);
    explicit_bzero(keeper->value, sizeof(keeper->value));
}

static void mint(struct keeper *keeper)
{
    /* A mint that is cut short could leave a value that nobody knows and nobody revokes. */
    struct host_command job = {.command = keeper->secret->from,
                               .output = keeper->value,
                               .size = sizeof(keeper->value),
                               .milliseconds = KEEPER_COMMAND_MS,
                               .cancel = keeper->secret->revoke ? -1 : keeper->socket};
    struct error error;

    if (poll(&(struct pollfd){keeper->socket, POLLRDHUP, 0}, 1, 0) > 0)
        return;
    bool ran = host_command_run(&job, &error) || name_subject(&error, "its command");
    bool minted = ran && (secret_value_tidy(keeper->value, job.length, &error) ||
                          name_subject(&error, "its command's output"));

    if (minted)
        keeper_send(keeper->socket, KEEPER_MINTED, keeper->value, NULL);
    else
        keeper_send(keeper->socket, KEEPER_NOT_MINTED, "", &error);
    if (!minted || !keeper->secret->revoke)
        explicit_bzero(keeper->value, sizeof(keeper->value));
}

void keeper_detach(int socket)
{
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    strings environment = {0};
    sigset_t all;

    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    if (setsid() < 0 || dup2(null, STDIN_FILENO) < 0 || dup2(null, STDOUT_FILENO) < 0)
        die_errno("cannot start a secret's keeper");
    process_close_others(&socket, 1);
    identity_settle();
    for (char **entry = environ; *entry; entry++)
        vec_push(&environment, xstrdup(*entry));
    vec_push(&environment, NULL);
    process_retitle("agentjail-keeper");
    environ = environment.items;
}

static _Noreturn void serve(struct keeper *keeper)
{
    struct keeper_message order;

    keeper_detach(keeper->socket);
    while (keeper_receive(keeper->socket, &order)) {
        if (order.word == KEEPER_WRITABLE)
            host_add_writable(order.text);
        else
            retire(keeper);
        if (order.word == KEEPER_MINT)
            mint(keeper);
        else if (order.word == KEEPER_HOLD)
            string_copy(keeper->value, sizeof(keeper->value), order.text);
        explicit_bzero(&order, sizeof(order));
    }
    retire(keeper);
    _exit(0);
}

int keeper_start(const struct secret *secret, pid_t *process)
{
    int ends[2];

    fdpass_pair(ends);
    if (fcntl(ends[0], F_SETFL, O_NONBLOCK) < 0 || (*process = fork()) < 0)
        die_errno("cannot start a keeper for the secret %s", secret->name);
    if (*process == 0)
        serve(&(struct keeper){.secret = secret, .socket = ends[1]});
    close(ends[1]);
    return ends[0];
}
