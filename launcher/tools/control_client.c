#include "tools/control_client.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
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

enum {
    REPLY_MS = 20000,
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

static int by_start(const void *first, const void *second)
{
    const struct run_record *a = first;
    const struct run_record *b = second;

    return (a->started > b->started) - (a->started < b->started);
}

/* A box that was started by sudo or cron had no XDG_RUNTIME_DIR, and the other way round. */
run_records live_list(const char *workspace)
{
    autofree char *fallback = path_join(places_state(), "run");
    autofree char *usual = xasprintf("/run/user/%u/agentjail", geteuid());
    run_records found = {0};

    list_folder(places_runtime(), workspace, &found);
    if (!string_equal(fallback, places_runtime()))
        list_folder(fallback, workspace, &found);
    if (!string_equal(usual, places_runtime()))
        list_folder(usual, workspace, &found);
    if (found.count > 1)
        qsort(found.items, found.count, sizeof(*found.items), by_start);
    return found;
}

bool live_connect(struct live *live, const char *id)
{
    struct ucred peer = {0};

    *live = (struct live){.id = id, .fd = connect_to(table_get_string(&addresses, id))};
    if (live->fd < 0)
        return false;
    getsockopt(live->fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)});
    live->supervisor = peer.pid;
    return true;
}

struct live live_choose(const char *wanted)
{
    static run_records running;
    const char *workspace = session_enter();
    struct live live;

    running = live_list(workspace);
    const struct run_record *run =
        runs_pick(&running, wanted, workspace, "running box",
                  running.count > 0 ? "name one of those that `agentjail ps` lists" : NULL);
    if (!live_connect(&live, run->id))
        die_errno("cannot reach the run %s", run->id);
    return live;
}

void live_close(struct live *live)
{
    release_fd(&live->fd);
    text_free(&live->input);
}

bool live_is_suspended(const struct live *live)
{
    autofree char *path = xasprintf("/proc/%d/status", live->supervisor);
    autotext struct text status = {0};

    return host_read(path, HOST_ANY, 1 << 20, &status) &&
           strstr(text_string(&status), "\nState:\tT");
}

bool live_send(const struct live *live, const char *verb, const char *argument)
{
    autofree char *line = xasprintf("%s %s\n", verb, argument);

    return send(live->fd, line, strlen(line), MSG_NOSIGNAL) == (ssize_t)strlen(line);
}

bool live_receive(struct live *live, int milliseconds)
{
    struct pollfd poller = {.fd = live->fd, .events = POLLIN};
    char bytes[16384];

    if (poll(&poller, 1, milliseconds) == 0) {
        errno = ETIMEDOUT;
        return false;
    }
    ssize_t count = recv(live->fd, bytes, sizeof(bytes), 0);
    if (count > 0)
        text_add_bytes(&live->input, bytes, (size_t)count);
    if (live->input.length > MAX_MESSAGE)
        die("the run %s sent a message that has no end", live->id);
    if (count > 0 || (count < 0 && errno == EAGAIN))
        return true;
    errno = 0;
    return false;
}

json_t *live_take(struct live *live)
{
    struct text *input = &live->input;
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

json_t *live_request(struct live *live, const char *verb, const char *argument, struct error *error)
{
    bool going = live_send(live, verb, argument);
    json_t *reply = NULL;

    while (going && !(reply = live_take(live)))
        going = live_receive(live, REPLY_MS);
    if (reply && !json_object_get(reply, "error"))
        return reply;
    if (reply)
        error_set_with_fix(error, error_of("%s", live_string(reply, "error")), "%s",
                           live_string(reply, "fix"));
    else if (errno == ETIMEDOUT)
        error_set(error, "the run %s does not answer; it may still carry out the request",
                  live->id);
    else
        error_set(error, "the run %s has ended, or is in another network namespace", live->id);
    json_decref(reply);
    return NULL;
}

const char *live_string(const json_t *message, const char *key)
{
    const char *value = json_string_value(json_object_get(message, key));

    return value ? value : "";
}

uint64_t live_number(const json_t *message, const char *key)
{
    return (uint64_t)json_integer_value(json_object_get(message, key));
}

char *live_command(const json_t *status)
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
