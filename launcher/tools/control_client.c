/* SPDX-License-Identifier: MIT */
#include "tools/control_client.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/table.h"
#include "host/host.h"
#include "host/places.h"
#include "plan/session.h"
#include "proto/control_proto.h"
#include "proto/fdpass.h"

enum {
    REPLY_MS = 40000, /* a new rule may start the inspector, which may take 30 s */
    /* A socket refuses connections for a moment while it is being set up. */
    STALE_SECONDS = 60,
    MAX_MESSAGE = 16 << 20,
};

static struct table addresses;

static int connect_to(const struct sockaddr_un *address)
{
    autoclose int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    if (fd < 0 || connect(fd, (const struct sockaddr *)address, sizeof(*address)) < 0)
        return -1;
    return take_fd(&fd);
}

/* Removes the socket of a run that was killed. */
static bool is_running(int folder, const char *name, const struct sockaddr_un *address,
                       const struct stat *info)
{
    autoclose int fd = connect_to(address);

    if (fd >= 0 || errno == EAGAIN)
        return true;
    if (errno == ECONNREFUSED && time(NULL) - info->st_mtime > STALE_SECONDS)
        unlinkat(folder, name, 0);
    return false;
}

/* The folder stays open, since an address may lead through its descriptor. */
static void list_folder(const char *path, const char *workspace, run_records *found)
{
    autofree char *suffix = control_suffix(workspace);
    int folder = host_open(path, O_PATH | O_DIRECTORY, HOST_CONTAINED);
    autodir DIR *listing = folder < 0 ? NULL : file_open_folder(folder, ".");
    struct stat info;

    for (struct dirent *entry; listing && (entry = file_next_entry(listing));) {
        const char *name = entry->d_name;
        autofree char *id = xstrndup(name, strspn(name, "0123456789abcdef"));
        struct sockaddr_un address = control_address(folder, path, name);

        if (!*id || table_get_string(&addresses, id) ||
            fstatat(folder, name, &info, AT_SYMLINK_NOFOLLOW) < 0 || !S_ISSOCK(info.st_mode) ||
            info.st_uid != geteuid() || !is_running(folder, name, &address, &info))
            continue;
        table_put_string(&addresses, id,
                         memcpy(xcalloc(1, sizeof(address)), &address, sizeof(address)));
        vec_push(found,
                 (struct run_record){.id = take_memory(&id),
                                     .workspace = string_ends_with(name, suffix) ? workspace : NULL,
                                     .started = (uint64_t)info.st_mtim.tv_sec * 1000 +
                                                (uint64_t)info.st_mtim.tv_nsec / 1000000});
    }
}

/* sudo and cron set no XDG_RUNTIME_DIR, so a box and its client may disagree about the folder. */
run_records client_list(const char *workspace)
{
    autofree char *fallback = path_join(places_state(), "run");
    autofree char *usual = xasprintf("/run/user/%u/agentjail", geteuid());
    run_records found = {0};

    list_folder(places_runtime(), workspace, &found);
    if (!string_equal(fallback, places_runtime()))
        list_folder(fallback, workspace, &found);
    if (!string_equal(usual, places_runtime()))
        list_folder(usual, workspace, &found);
    runs_sort(&found);
    return found;
}

bool client_connect(struct control_client *client, const char *id)
{
    struct ucred peer = {0};

    *client = (struct control_client){.id = id, .fd = connect_to(table_get_string(&addresses, id))};
    if (client->fd < 0)
        return false;
    getsockopt(client->fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)});
    client->supervisor = peer.pid;
    return true;
}

struct control_client client_choose(const char *wanted)
{
    static run_records running;
    const char *workspace = session_enter();
    struct control_client client;

    running = client_list(workspace);
    const struct run_record *run =
        runs_pick(&running, wanted, workspace, "running box",
                  running.count > 0 ? "name one of those that `agentjail ps` lists" : NULL);
    if (!client_connect(&client, run->id))
        die_errno("cannot reach the run %s", run->id);
    return client;
}

void client_close(struct control_client *client)
{
    release_fd(&client->fd);
    text_free(&client->input);
}

bool client_is_suspended(const struct control_client *client)
{
    autofree char *path = xasprintf("/proc/%d/status", client->supervisor);
    autotext struct text status = {0};

    return host_read(path, HOST_ANY, 1 << 20, &status) &&
           strstr(text_string(&status), "\nState:\tT");
}

bool client_send(const struct control_client *client, const char *verb, const char *argument)
{
    autofree char *line = xasprintf("%s %s\n", verb, argument);

    return fdpass_send(client->fd, line, strlen(line),
                       &(struct fdpass_fds){{client->channel}, client->channel > 0});
}

bool client_receive(struct control_client *client, int milliseconds)
{
    struct pollfd poller = {.fd = client->fd, .events = POLLIN};
    char bytes[16384];

    if (poll(&poller, 1, milliseconds) == 0) {
        errno = ETIMEDOUT;
        return false;
    }
    ssize_t count = recv(client->fd, bytes, sizeof(bytes), 0);
    if (count > 0)
        text_add_bytes(&client->input, bytes, (size_t)count);
    if (client->input.length > MAX_MESSAGE)
        die("the run %s sent a message that has no end", client->id);
    if (count > 0 || (count < 0 && errno == EAGAIN))
        return true;
    errno = 0;
    return false;
}

json_t *client_take(struct control_client *client)
{
    struct text *input = &client->input;
    json_t *message = NULL;

    for (char *end;
         !message && input->length && (end = memchr(input->data, '\n', input->length));) {
        size_t length = (size_t)(end + 1 - input->data);

        message = json_loadb(input->data, length, 0, NULL);
        input->length -= length;
        memmove(input->data, end + 1, input->length + 1);
    }
    return message;
}

json_t *client_ask(struct control_client *client, const char *verb, const char *argument,
                   struct error *error)
{
    bool going = client_send(client, verb, argument);
    json_t *reply = NULL;

    while (going && !(reply = client_take(client)))
        going = client_receive(client, REPLY_MS);
    if (reply && !json_object_get(reply, "error"))
        return reply;
    if (reply)
        error_set_with_fix(error, error_of("%s", client_string(reply, "error")), "%s",
                           client_string(reply, "fix"));
    else if (errno == ETIMEDOUT)
        error_set(error, "the run %s does not answer; it may still carry out the request",
                  client->id);
    else
        error_set(error, "the run %s has ended, or is in another network namespace", client->id);
    json_decref(reply);
    return NULL;
}

bool client_request(struct control_client *client, const char *verb, const char *argument,
                    struct error *error)
{
    json_t *reply = client_ask(client, verb, argument, error);
    bool done = reply != NULL;

    json_decref(reply);
    return done;
}

const char *client_string(const json_t *message, const char *key)
{
    const char *value = json_string_value(json_object_get(message, key));

    return value ? value : "";
}

uint64_t client_number(const json_t *message, const char *key)
{
    return (uint64_t)json_integer_value(json_object_get(message, key));
}

char *client_command(const json_t *status)
{
    const json_t *words = json_object_get(status, "command");
    struct text line = {0};

    for (size_t i = 0; i < json_array_size(words); i++) {
        const char *word = json_string_value(json_array_get(words, i));

        text_add(&line, i > 0 ? " " : "");
        text_add_shell(&line, word ? word : "");
    }
    for (size_t i = 0; i < line.length; i++)
        if (line.data[i] == '\n' || line.data[i] == '\t')
            line.data[i] = ' ';
    return text_take(&line);
}
