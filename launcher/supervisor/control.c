/* SPDX-License-Identifier: MIT */
#include "supervisor/control.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/loop.h"
#include "host/host.h"
#include "host/places.h"
#include "policy/values.h"
#include "proto/control_proto.h"
#include "proto/fdpass.h"
#include "supervisor/box/box.h"
#include "supervisor/box/share.h"
#include "supervisor/egress/ask.h"
#include "supervisor/egress/live_rules.h"
#include "supervisor/egress/publish.h"
#include "supervisor/ending.h"
#include "supervisor/events/activity.h"
#include "supervisor/events/log.h"

#ifndef SO_NETNS_COOKIE
#define SO_NETNS_COOKIE 71
#endif

enum {
    MAX_CLIENTS = 32,
    REQUEST_MS = 10000,
    RETRY_MS = 100,
    /* A watcher that is this far behind misses activity, and then questions too. */
    BUSY_BYTES = 256 << 10,
    STUCK_BYTES = 1 << 20,
};

struct client {
    struct watch watch;
    struct timer deadline;
    struct timer turn; /* serves a request that is not urgent */
    struct text request;
    struct text output;
    struct live_change change;
    struct share_request share;
    struct fdpass_fds fds;
    struct receipt receipt;
    bool served;
    bool watching;
};

static const struct policy *policy;
static void (*stop_run)(int status);
static struct watch listener = {.fd = -1};
static int folder = -1;
static char *name;
static VEC(struct client *) clients;

static void queue(struct client *client, const char *text)
{
    text_add(&client->output, text);
    loop_watch(&client->watch, EPOLLIN | EPOLLOUT);
}

static void broadcast(const struct text *line, bool optional)
{
    vec_each (client, &clients)
        if ((*client)->watching && (*client)->output.length < (optional ? BUSY_BYTES : STUCK_BYTES))
            queue(*client, line->data);
}

static void update_listeners(void)
{
    bool any = false;

    vec_each (client, &clients)
        any |= (*client)->watching;
    activity_listen(any ? broadcast : NULL);
}

static void drop(struct client *client)
{
    for (size_t i = 0; i < clients.count; i++)
        if (clients.items[i] == client)
            clients.items[i] = clients.items[--clients.count];
    loop_cancel(&client->deadline);
    loop_cancel(&client->turn);
    loop_close(&client->watch);
    fdpass_close_fds(&client->fds);
    text_free(&client->request);
    text_free(&client->output);
    free(client);
    update_listeners();
}

static void add_status(struct text *reply)
{
    field_string(reply, "workspace", policy->workspace);
    field_string(reply, "profile", policy->profile);
    field_string(reply, "log", log_path());
    field_flag(reply, "ask", policy->ask);
    field_number(reply, "held", ask_held_count());
    field_strings(reply, "command", policy->command);
}

/* A client does not wait for a suspended run, so nobody may be left to read the reply. */
static bool has_left(const struct client *client)
{
    return poll(&(struct pollfd){.fd = client->watch.fd}, 1, 0) > 0;
}

static void send_reply(struct client *client, const struct error *failure)
{
    const char *verb = client->request.data;
    autotext struct text reply = {0};

    client->served = true;
    client->watching = string_equal(verb, "watch");
    text_printf(&reply, "{\"run\":\"%s\"", log_run());
    if (failure) {
        field_string(&reply, "error", failure->what);
        field_string(&reply, "fix", failure->fix);
        if (has_left(client))
            report_because(failure, "`agentjail %.40s` failed", verb);
    }
    if (client->watching || string_equal(verb, "status"))
        add_status(&reply);
    if (string_equal(verb, "exec"))
        field_number(&reply, "raw", policy->terminal == TERMINAL_RAW);
    if (client->share.place && !failure) {
        field_string(&reply, "place", client->share.place);
        field_string(&reply, "note", client->share.note);
    }
    text_add(&reply, "}\n");
    if (client->watching) {
        activity_replay(&reply);
        ask_replay(&reply);
        update_listeners();
    }
    queue(client, reply.data);
}

static void on_changed(struct live_change *change, const struct error *failure)
{
    send_reply(CONTAINER_OF(change, struct client, change), failure);
}

static void on_shared(struct share_request *request, const struct error *failure)
{
    send_reply(CONTAINER_OF(request, struct client, share), failure);
}

static void on_exec_logged(struct receipt *receipt, bool written)
{
    struct client *client = CONTAINER_OF(receipt, struct client, receipt);
    struct error error = {0};

    if (!written)
        error_set(&error, "the command cannot be written to the log");
    else if (ending_phase() != RUN_RUNNING)
        error_set(&error, "the box has ended");
    else if (client->fds.count != 1 || !box_tier()->exec(client->fds.fds[0]))
        error_set(&error, "the box takes no command just now");
    fdpass_close_fds(&client->fds);
    send_reply(client, *error.what ? &error : NULL);
}

static void exec(struct client *client, const char *command)
{
    struct text line = log_begin("exec");

    field_string(&line, "command", command);
    log_end(&line);
    client->receipt.done = on_exec_logged;
    log_sync(&client->receipt);
}

static bool carry_out(const char *verb, const char *argument, struct error *error)
{
    struct publication wanted = {0};
    uint64_t id;

    if (string_equal(verb, "publish"))
        return values_parse_publication(argument, &wanted, error) && publish_add(wanted, error);
    if (string_equal(verb, "once") || string_equal(verb, "no"))
        return (string_to_number(argument, UINT32_MAX, &id) &&
                ask_answer((unsigned)id, string_equal(verb, "once"))) ||
               error_set(error, "that connection is no longer held");
    if (string_equal(verb, "stop")) {
        if (!policy->quiet)
            report("ending the box, as `agentjail stop` asked");
        stop_run(128 + SIGTERM);
        return true;
    }
    return string_equal(verb, "status") || string_equal(verb, "watch") ||
           error_set(error, "the run does not know the request \"%.40s\"", verb);
}

static void serve(struct client *client)
{
    char *argument = client->request.data;
    const char *verb = strsep(&argument, " ");
    struct error error;

    if (string_equal(verb, "allow") || string_equal(verb, "allow-private") ||
        string_equal(verb, "deny")) {
        /* The client is out of the loop until its reply, so nothing frees it meanwhile. */
        client->change = (struct live_change){verb, argument ?: "", on_changed, false};
        live_rules_submit(&client->change);
    } else if ((string_equal(verb, "share") || string_equal(verb, "share-rw")) && argument &&
               *argument == '/') {
        client->share = (struct share_request){
            .path = argument, .writable = string_equal(verb, "share-rw"), .done = on_shared};
        share_submit(&client->share);
    } else if (string_equal(verb, "exec")) {
        exec(client, argument ?: "");
    } else {
        send_reply(client, carry_out(verb, argument ?: "", &error) ? NULL : &error);
    }
}

static void on_turn(struct timer *timer)
{
    serve(CONTAINER_OF(timer, struct client, turn));
}

/* Only status and stop are safe to serve during the waits of a start or an exit. */
static void take_request(struct client *client)
{
    const char *line = client->request.data;

    loop_cancel(&client->deadline);
    if (string_after(line, "status") || string_after(line, "stop")) {
        serve(client);
    } else {
        loop_watch(&client->watch, 0);
        loop_after(&client->turn, 0);
    }
}

static bool take_input(struct client *client)
{
    char bytes[4096];
    ssize_t count = fdpass_receive(client->watch.fd, bytes, sizeof(bytes),
                                   client->request.length == 0 ? &client->fds : NULL);

    if (count <= 0 || client->served)
        return count < 0 && errno == EAGAIN;
    text_add_bytes(&client->request, bytes, (size_t)count);
    char *end = memchr(client->request.data, '\n', client->request.length);
    if (end) {
        *end = '\0';
        take_request(client);
    }
    return end || client->request.length <= CONTROL_MAX_REQUEST;
}

static bool give_output(struct client *client)
{
    struct text *output = &client->output;

    if (output->length == 0)
        return true;
    ssize_t count = send(client->watch.fd, output->data, output->length, MSG_NOSIGNAL);
    if (count < 0)
        return errno == EAGAIN;
    output->length -= (size_t)count;
    memmove(output->data, output->data + count, output->length + 1);
    return output->length > 0 || loop_watch(&client->watch, EPOLLIN);
}

static void on_client(struct watch *watch, uint32_t events)
{
    struct client *client = CONTAINER_OF(watch, struct client, watch);

    if ((events != EPOLLOUT && !take_input(client)) || !give_output(client))
        drop(client);
}

static void on_deadline(struct timer *timer)
{
    drop(CONTAINER_OF(timer, struct client, deadline));
}

static bool network_of(int socket, uint64_t *cookie)
{
    return getsockopt(socket, SOL_SOCKET, SO_NETNS_COOKIE, cookie, &(socklen_t){sizeof(*cookie)}) ==
           0;
}

/*
 * No box sees the folder. Should one ever, it is still known by its network namespace, to which
 * the kernel ties the accepted socket.
 */
static bool is_owner(int client)
{
    struct ucred peer;
    uint64_t ours;
    uint64_t theirs;

    return getsockopt(client, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)}) == 0 &&
           (peer.uid == geteuid() || peer.uid == 0) && network_of(listener.fd, &ours) &&
           network_of(client, &theirs) && ours == theirs;
}

static void on_retry(struct timer *timer)
{
    (void)timer;
    if (listener.fd >= 0)
        loop_watch(&listener, EPOLLIN);
}

static void on_accept(struct watch *watch, uint32_t events)
{
    static struct timer retry = {.fire = on_retry, .urgent = true};
    bool full = clients.count == MAX_CLIENTS;
    autoclose int fd = full ? -1 : accept4(watch->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

    (void)events;
    if (fd < 0) {
        loop_watch(watch, 0);
        loop_after(&retry, RETRY_MS);
    }
    if (fd < 0 || !is_owner(fd))
        return;
    struct client *client = xcalloc(1, sizeof(*client));
    client->watch = (struct watch){.fd = take_fd(&fd), .ready = on_client, .urgent = true};
    client->deadline = (struct timer){.fire = on_deadline, .urgent = true};
    client->turn.fire = on_turn;
    vec_push(&clients, client);
    loop_after(&client->deadline, REQUEST_MS);
    if (!loop_watch(&client->watch, EPOLLIN))
        drop(client);
}

static bool open_folder(void)
{
    struct stat info;

    folder = host_make_folder(places_runtime());
    if (folder < 0 || fstat(folder, &info) < 0)
        return false;
    errno = EPERM;
    return info.st_uid == geteuid() && ((info.st_mode & 077) == 0 || fchmod(folder, 0700) == 0);
}

static bool start_listening(void)
{
    struct sockaddr_un address = control_address(folder, places_runtime(), name);

    listener = (struct watch){.fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0),
                              .ready = on_accept,
                              .urgent = true};
    return listener.fd >= 0 &&
           bind(listener.fd, (struct sockaddr *)&address, sizeof(address)) == 0 &&
           listen(listener.fd, SOMAXCONN) == 0 && loop_watch(&listener, EPOLLIN);
}

void control_open(const struct policy *run_policy, void (*stop)(int status))
{
    autofree char *suffix = control_suffix(run_policy->workspace);

    policy = run_policy;
    stop_run = stop;
    name = xasprintf("%s%s", log_run(), suffix);
    if (open_folder() && start_listening())
        return;
    struct error error;
    error_set_with_fix(&error,
                       error_of("ps, stop, allow, deny and watch cannot reach this run: %s: %s",
                                places_runtime(), strerror(errno)),
                       "set XDG_RUNTIME_DIR to a writable folder of your own");
    control_close();
    if (policy->ask)
        die_because(&error, "--ask");
    report_error(&error);
}

/* Clients learn of the end when the process exits, by which time the log is complete. */
void control_close(void)
{
    vec_each (client, &clients) {
        give_output(*client);
        loop_watch(&(*client)->watch, 0);
        loop_cancel(&(*client)->deadline);
        loop_cancel(&(*client)->turn);
        receipt_cancel(&(*client)->receipt);
    }
    activity_listen(NULL);
    if (listener.fd < 0)
        return;
    unlinkat(folder, name, 0);
    loop_close(&listener);
}
