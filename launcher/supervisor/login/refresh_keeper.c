/* SPDX-License-Identifier: MIT */
#include "supervisor/login/refresh_keeper.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#include "base/loop.h"
#include "host/host.h"
#include "supervisor/login/login_file.h"
#include "supervisor/secrets/keeper.h"

enum {
    LOCK_MS = 45000,
    REPLY_MS = 120000,
    POLL_MS = 20,
    /* An agent's lock is a folder, whose holder renews its time every few seconds. */
    RENEW_MS = 2000,
    STALE_S = 15,
    /* How long a file may be half written, and an agent that takes no lock may need to save. */
    PATIENCE_MS = 1000,
    STORE_MS = 10000,
};

struct refresh {
    const struct login_broker *broker;
    const struct broker_account *account;
    int socket;
    int folder;
    strings held; /* the agent's locks */
    struct scan scan;
};

static bool tell(const struct refresh *refresh, enum refresh_word word, const char *text,
                 const struct fdpass_fds *fds)
{
    struct refresh_message message = {.word = word};

    string_copy(message.text, sizeof(message.text), text);
    return fdpass_send(refresh->socket, &message, sizeof(message), fds);
}

static _Noreturn void conclude(struct refresh *refresh, enum refresh_word word, const char *text)
{
    vec_each (lock, &refresh->held)
        rmdir(*lock);
    release_fd(&refresh->folder);
    scan_close(&refresh->scan);
    tell(refresh, word, text, NULL);
    _exit(0);
}

/* A keeper that has spent nothing has no reason to outlive the request. */
static void pause_while_wanted(struct refresh *refresh)
{
    if (poll(&(struct pollfd){refresh->socket, POLLIN, 0}, 1, POLL_MS) > 0)
        conclude(refresh, REFRESH_FAILED, "");
}

static bool try_agents_lock(const char *path)
{
    struct stat info;

    if (lstat(path, &info) == 0 && time(NULL) - info.st_mtime > STALE_S)
        rmdir(path);
    return mkdir(path, 0700) == 0;
}

static void take_locks(struct refresh *refresh)
{
    const struct login_tokens *tokens = &refresh->broker->tokens;
    uint64_t deadline = loop_now() + LOCK_MS;

    while ((refresh->folder = login_file_lock(refresh->broker->paths.real, 0)) < 0) {
        if (errno != EBUSY || loop_now() > deadline)
            conclude(refresh, REFRESH_FAILED, "the login cannot be locked");
        pause_while_wanted(refresh);
    }
    vec_each (lock, &tokens->spec->locks) {
        char *path = policy_real_path(tokens->policy, *lock);
        bool is_taken = false;

        while (host_trusts(path, HOST_CONTAINED, NULL) && !(is_taken = try_agents_lock(path)) &&
               errno == EEXIST) {
            if (loop_now() > deadline)
                conclude(refresh, REFRESH_FAILED,
                         "an agent outside the box holds the login's lock");
            pause_while_wanted(refresh);
        }
        if (is_taken)
            vec_push(&refresh->held, path);
    }
}

/* Reads the account from the real file. `found` lasts until the scanner's next job. */
static void look_up(struct refresh *refresh, struct login_account *found)
{
    const struct login_broker *broker = refresh->broker;
    struct login_result result = {.form = LOGIN_BROKEN};
    struct reader records = {0};

    for (uint64_t deadline = loop_now() + PATIENCE_MS; result.form == LOGIN_BROKEN;) {
        autologin struct login_file real = login_file_read_real(broker->paths.real);
        struct login_task task = {LOGIN_MASK, broker->paths.file, .real = real.contents};

        if (real.missing)
            conclude(refresh, REFRESH_REFUSED, LOGIN_GONE);
        if (!login_file_ask(&refresh->scan, &broker->rules, task, &result, &records))
            conclude(refresh, REFRESH_FAILED, refresh->scan.error.what);
        if (result.form == LOGIN_BROKEN && loop_now() > deadline)
            conclude(refresh, REFRESH_FAILED, "the real login cannot be parsed");
        if (result.form == LOGIN_BROKEN)
            pause_while_wanted(refresh);
    }
    while (record_take(&records, &login_account_record, found))
        if (string_equal(found->entry, refresh->account->entry) &&
            string_equal(found->url, refresh->account->url) && *found->refresh_token)
            return;
    conclude(refresh, REFRESH_REFUSED, LOGIN_GONE);
}

/* Returns with `reply` empty if the inspector has no good one. */
static void await_reply(struct refresh *refresh, int inspector, struct text *reply)
{
    uint64_t deadline = loop_now() + REPLY_MS;

    while (poll(&(struct pollfd){inspector, POLLIN, 0}, 1, RENEW_MS) <= 0) {
        if (loop_now() > deadline)
            return;
        vec_each (lock, &refresh->held)
            utimensat(AT_FDCWD, *lock, NULL, AT_SYMLINK_NOFOLLOW);
    }
    text_reserve(reply, LOGIN_MAX_BYTES);
    ssize_t length = fdpass_receive(inspector, reply->data, LOGIN_MAX_BYTES, NULL);
    reply->length = length > 0 ? (size_t)length : 0;
    reply->data[reply->length] = '\0';
}

/* An agent that takes no lock may have spent the token a moment earlier. */
static _Noreturn void await_rival(struct refresh *refresh, const char *spent)
{
    struct login_account found;

    for (uint64_t deadline = loop_now() + PATIENCE_MS; loop_now() < deadline;) {
        look_up(refresh, &found);
        if (!string_equal(found.refresh_token, spent))
            conclude(refresh, REFRESH_CURRENT, "");
        pause_while_wanted(refresh);
    }
    conclude(refresh, REFRESH_FAILED, "the server gave no reply that can be parsed");
}

/* Ends the keeper if the reply is stored or useless, and otherwise says what to wait out. */
static void try_to_store(struct refresh *refresh, struct login_task task, struct error *error)
{
    const struct login_broker *broker = refresh->broker;
    autologin struct login_file real = login_file_read_real(broker->paths.real);
    struct login_result result;
    struct reader rest;

    task.real = real.contents;
    if (real.missing)
        conclude(refresh, REFRESH_REFUSED, LOGIN_GONE);
    if (!login_file_ask(&refresh->scan, &broker->rules, task, &result, &rest)) {
        if (refresh->scan.refused)
            conclude(refresh, REFRESH_FAILED, refresh->scan.error.what);
        *error = refresh->scan.error;
    } else if (result.form == LOGIN_BROKEN) {
        error_set(error, "it cannot be parsed");
    } else if (result.contents.length == 0) {
        conclude(refresh, REFRESH_CURRENT, "");
    } else if (login_file_write(refresh->folder, broker->paths.real, real.digest,
                                &result.contents)) {
        conclude(refresh, REFRESH_STORED, "");
    } else {
        error_set(error, "%s", strerror(errno));
    }
}

static _Noreturn void store(struct refresh *refresh, const char *spent, const struct text *reply)
{
    struct login_task task = {.action = LOGIN_STORE,
                              .file = refresh->broker->paths.file,
                              .given = *reply,
                              .entry = refresh->account->entry,
                              .oauth = refresh->account->oauth,
                              .spent = spent};
    uint64_t deadline = loop_now() + STORE_MS;
    struct error error;

    do {
        try_to_store(refresh, task, &error);
        poll(NULL, 0, 5 * POLL_MS);
    } while (loop_now() < deadline);
    error_set_because(&error, &error, "the new token cannot be stored in %s",
                      refresh->broker->paths.real);
    conclude(refresh, REFRESH_FAILED, error.what);
}

static _Noreturn void serve(struct refresh *refresh, uint64_t known)
{
    const char *real = refresh->broker->paths.real;
    struct login_account found;
    struct text reply = {0};
    int ends[2];

    keeper_detach(refresh->socket);
    loop_init();
    take_locks(refresh);
    look_up(refresh, &found);
    if (login_file_digest(found.access_token) != known && !found.expires_soon)
        conclude(refresh, REFRESH_CURRENT, "");
    if (faccessat(refresh->folder, ".", W_OK, 0) < 0 &&
        faccessat(refresh->folder, path_name(real), W_OK, 0) < 0)
        conclude(refresh, REFRESH_REFUSED,
                 "the real login is read-only, so a new token would be lost");

    char *spent = xstrdup(found.refresh_token);
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0 ||
        !tell(refresh, REFRESH_SPEND, spent, &(struct fdpass_fds){{ends[1]}, 1}))
        conclude(refresh, REFRESH_FAILED, strerror(errno));
    close(ends[1]);
    await_reply(refresh, ends[0], &reply);
    if (reply.length == 0)
        await_rival(refresh, spent);
    store(refresh, spent, &reply);
}

int refresh_keeper_start(const struct login_broker *broker, const struct broker_account *account,
                         uint64_t known, pid_t *process)
{
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return -1;
    autoclose int ours = ends[0];
    autoclose int theirs = ends[1];
    *process = fork();
    if (*process == 0)
        serve(&(struct refresh){broker, account, theirs, .folder = -1}, known);
    return *process < 0 ? -1 : take_fd(&ours);
}
