/* SPDX-License-Identifier: MIT */
#include "init/exec_request.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "init/pty.h"
#include "proto/exec_proto.h"
#include "proto/fdpass.h"

static void take_streams(const struct exec_request *request, const struct fdpass_fds *fds)
{
    size_t next = 1;

    for (int fd = 0; fd <= STDERR_FILENO; fd++) {
        errno = EMFILE;
        if (!request->is_terminal[fd] && (next == fds->count || dup2(fds->fds[next++], fd) < 0))
            die_errno("cannot take descriptor %d", fd);
    }
}

static void set_variable(struct plan *plan, char *assignment)
{
    const char *name = strsep(&assignment, "=");

    plan_set(plan, name, assignment, NULL);
}

static strings take_words(const struct exec_request *request, int file, struct plan *plan)
{
    static struct text words;
    strings argv = {0};
    uint32_t index = 0;

    if (!file_read_fd(file, EXEC_MAX_BYTES, &words))
        die_errno("cannot read the command");
    for (char *word = words.data, *next; word < words.data + words.length; word = next, index++) {
        next = word + strlen(word) + 1;
        if (index > request->variables) {
            vec_push(&argv, word);
        } else if (index > 0) {
            set_variable(plan, word);
        } else if (plan_shows(plan, word) && access(word, X_OK) == 0) {
            plan->folder = word;
            plan_set(plan, "PWD", word, NULL);
        }
    }
    return argv;
}

/* What the first command's caller ignored, as with nohup or "&", is not meant for this one. */
static void heed_signals(void)
{
    for (int number = 1; number < SIGRTMIN; number++)
        if (number != SIGPIPE && number != SIGXFSZ)
            signal(number, SIG_DFL);
}

struct exec_taken exec_request_take(int channel, struct plan *plan)
{
    struct exec_request request;
    struct fdpass_fds fds;

    errno = EMFILE;
    if (fdpass_receive(channel, &request, sizeof(request), &fds) != sizeof(request) ||
        fds.count == 0)
        die_errno("cannot receive the command");
    take_streams(&request, &fds);
    strings argv = take_words(&request, fds.fds[0], plan);
    fdpass_close_fds(&fds);
    if (argv.count == 0) {
        const char *shell = plan_get(plan, "SHELL");
        vec_push(&argv, xstrdup(shell && access(shell, X_OK) == 0 ? shell : "/bin/sh"));
    }
    vec_push(&argv, NULL);
    heed_signals();
    return (struct exec_taken){argv.items,
                               pty_start_session_as(request.has_terminal, request.is_terminal)};
}
