/* SPDX-License-Identifier: MIT */
#include "bpf/loader/session.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>

#include "base/text.h"
#include "bpf/loader/proc.h"
#include "bpf/loader/program.h"
#include "bpf/protocol.h"
#include "host/cgroup.h"

struct session {
    int socket;
    struct ucred launcher;
    uid_t owner;
    enum protocol_type expected; /* zero once a request has failed */
    struct cgroup cgroup;
    struct fdpass_fds hook;
    struct error load_failure; /* empty if there was none */
};

static bool reply(int socket, const char *failure, const struct fdpass_fds *fds)
{
    struct protocol_reply message = {{0}};

    string_copy(message.failure, sizeof(message.failure), failure);
    return fdpass_send(socket, &message, sizeof(message), fds);
}

/*
 * Lets a user who owns the group above have init born in the new one, which saves the wait of a
 * move. Others gain nothing: the kernel also asks for the right to write that group above.
 */
static void open_for_birth(const struct session *session)
{
    struct stat above;

    if (session->launcher.uid != 0 &&
        fstatat(session->cgroup.parent, "cgroup.procs", &above, 0) == 0 &&
        above.st_uid == session->launcher.uid)
        (void)!fchmodat(session->cgroup.folder, "cgroup.procs", 0666, 0);
}

/* This is a guess that init will be where the launcher is. enclose() makes up for a wrong one. */
static bool prepare_cgroup(struct session *session)
{
    struct error ignored;
    autoclose int parent = cgroup_open_of(session->launcher.pid, &ignored);

    /* A launcher that has gone may have left its pid to another user's process. */
    if (parent < 0 ||
        (session->launcher.uid != 0 && !proc_belongs_to(session->launcher.pid, session->owner)) ||
        !cgroup_create(&session->cgroup, parent))
        return false;
    open_for_birth(session);
    return true;
}

static bool serve_open(struct session *session, uint32_t owner, struct error *error)
{
    session->owner = owner == PROTOCOL_CALLER ? session->launcher.uid : owner;
    if (session->launcher.uid != 0 && session->launcher.uid != session->owner)
        return error_set(error, "only root may ask for a hook on another user's box");
    if (session->launcher.pid <= 0)
        return error_set(error, "agentjail-bpfd cannot see into the caller's pid namespace");
    session->expected = PROTOCOL_ATTACH;

    /* Answer first: the launcher builds its box while the kernel verifies the programs. */
    bool prepared = prepare_cgroup(session);
    if (reply(session->socket, "", &(struct fdpass_fds){{session->cgroup.folder}, prepared}) &&
        program_load(&session->hook, &session->load_failure) && prepared)
        program_attach(session->cgroup.folder, &session->hook, &session->load_failure);
    return true;
}

/* Init only ever moves one level down, so it stays under every limit that it had. */
static bool enclose(struct session *session, pid_t init, struct error *error)
{
    struct cgroup *cgroup = &session->cgroup;

    if (cgroup_holds(cgroup->folder, init))
        return true;
    if (!cgroup_holds(cgroup->parent, init)) {
        autoclose int parent = cgroup_open_of(init, error);

        if (parent < 0)
            return false;
        if (!cgroup_remove(cgroup) || !cgroup_create(cgroup, parent))
            return error_set(error, "cannot create a cgroup: %s", strerror(errno));
        if (!program_attach(cgroup->folder, &session->hook, error))
            return false;
    }
    return cgroup_adopt(cgroup->folder, init) ||
           error_set(error, "cannot move the box into its cgroup: %s", strerror(errno));
}

/* Zero, which no namespace has, for anything but a socket. */
static uint64_t netns_cookie(int socket)
{
    uint64_t cookie = 0;

    getsockopt(socket, SOL_SOCKET, SO_NETNS_COOKIE, &cookie, &(socklen_t){sizeof(cookie)});
    return cookie;
}

static bool confine(struct session *session, pid_t init, const struct fdpass_fds *fds,
                    struct error *error)
{
    uint64_t cookie = netns_cookie(fds->fds[PROTOCOL_FD_BOX_SOCKET]);

    if (session->load_failure.what[0])
        return error_set(error, "%s", session->load_failure.what);
    if (cookie == 0 || cookie == netns_cookie(session->socket))
        return error_set(error, "the box has no network namespace of its own");
    if (!enclose(session, init, error))
        return false;
    /* A move takes a bare pid. Enforce nothing unless that still meant the same process. */
    if (proc_pid_of(fds->fds[PROTOCOL_FD_INIT]) != init)
        return error_set(error, "the box ended before the eBPF hook was attached");
    return program_arm(&session->hook, cookie, error);
}

static bool serve_attach(struct session *session, const struct fdpass_fds *fds, struct error *error)
{
    if (fds->count != PROTOCOL_ATTACH_FDS)
        return error_set(error, "agentjail-bpfd was not sent the box's descriptors");
    int pidfd = fds->fds[PROTOCOL_FD_INIT];
    pid_t init = proc_verified_init(pidfd, session->launcher.pid, session->owner);

    if (init < 0)
        error_set(error, "the process to confine is not the init of the caller's own box");
    if (init < 0 || !confine(session, init, fds, error)) {
        /* It may have been born in the cgroup, and may now carry on without the hook. */
        pid_t member = proc_pid_of(pidfd);
        if (cgroup_holds(session->cgroup.folder, member))
            cgroup_adopt(session->cgroup.parent, member);
        return false;
    }
    session->expected = PROTOCOL_UPDATE;
    reply(session->socket, "", &session->hook);
    cgroup_sweep(session->cgroup.parent);
    return true;
}

static bool serve_update(const struct session *session, const struct protocol_entry *entry,
                         struct error *error)
{
    if (entry->map != PROTOCOL_FD_NETWORKS && entry->map != PROTOCOL_FD_PORTS)
        return error_set(error, "agentjail-bpfd has no such map");
    if (bpf_map_update_elem(session->hook.fds[entry->map], &entry->key, &entry->value, BPF_ANY) < 0)
        return error_set(error, "cannot update the eBPF hook: %s", strerror(errno));
    reply(session->socket, "", NULL);
    return true;
}

/* A request that succeeds has been answered. */
static bool serve(struct session *session, const struct protocol_request *request, ssize_t length,
                  const struct fdpass_fds *fds, struct error *error)
{
    if (length != sizeof(*request))
        return error_set(error, "agentjail-bpfd got a request of the wrong size");
    if (request->version != PROTOCOL_VERSION)
        return error_set(error, "agentjail and agentjail-bpfd are of different versions");
    switch (request->type == session->expected ? request->type : 0) {
    case PROTOCOL_OPEN:
        return serve_open(session, request->owner, error);
    case PROTOCOL_ATTACH:
        return serve_attach(session, fds, error);
    case PROTOCOL_UPDATE:
        return serve_update(session, &request->entry, error);
    default:
        return error_set(error, "agentjail-bpfd got a request out of order");
    }
}

bool session_peer(int socket, struct ucred *peer)
{
    return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, peer, &(socklen_t){sizeof(*peer)}) == 0 &&
           peer->uid != (uid_t)-1;
}

void session_turn_away(int socket, const char *failure)
{
    if (fcntl(socket, F_SETFL, O_NONBLOCK) == 0)
        reply(socket, failure, NULL);
}

bool session_serve(int socket)
{
    /* The launcher's end is the one signal to stop: until then the cgroup is in use. */
    static const int ignored[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGPIPE};
    struct session session = {.socket = socket, .expected = PROTOCOL_OPEN, .cgroup = CGROUP_NONE};
    struct protocol_request request;
    struct fdpass_fds fds;
    struct error error;
    ssize_t length;

    for (size_t i = 0; i < ARRAY_LEN(ignored); i++)
        signal(ignored[i], SIG_IGN);
    if (!session_peer(socket, &session.launcher))
        die("agentjail-bpfd " PROTOCOL_PRIVATE " is for agentjail's own use");
    while ((length = fdpass_receive(socket, &request, sizeof(request), &fds)) > 0 ||
           (length < 0 && errno == EMSGSIZE)) {
        if (!serve(&session, &request, length, &fds, &error)) {
            session.expected = 0;
            reply(socket, error.what, NULL);
        }
        fdpass_close_fds(&fds);
    }

    /* The hook stays attached until its cgroup is gone, and so to the box's last moment. */
    bool removed = cgroup_remove(&session.cgroup);
    if (!removed)
        report_errno("cannot remove the cgroup %s", session.cgroup.name);
    fdpass_close_fds(&session.hook);
    return removed;
}
