/* SPDX-License-Identifier: MIT */
/*
 * What a launcher and agentjail-bpfd say to each other, over a SOCK_SEQPACKET socket.
 *
 * The launcher sends OPEN, ATTACH and any number of UPDATEs, in that order, and each gets one
 * reply. The loader believes only the socket's peer credentials and the descriptors that it is
 * sent. When the socket closes, it removes what it made.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "bpf/maps.h"

/* Where the system's helper listens. Only root can put a socket there. */
#define PROTOCOL_SOCKET "/run/agentjail-bpfd.socket"
/* The argument with which a privileged launcher starts a loader of its own, at HELPER_FD. */
#define PROTOCOL_PRIVATE "--private"
/* As an owner: the launcher's own user, which may go by another number in its namespace. */
#define PROTOCOL_CALLER UINT32_MAX

enum {
    PROTOCOL_VERSION = 1,
};

enum protocol_type {
    PROTOCOL_OPEN = 1, /* The reply carries the new cgroup, if it could be made yet. */
    PROTOCOL_ATTACH,   /* Carries protocol_attach_fd; the reply carries protocol_hook_fd. */
    PROTOCOL_UPDATE,   /* For a launcher that may not call bpf(), as before Linux 5.19. */
};

enum protocol_attach_fd {
    PROTOCOL_FD_INIT,       /* a pidfd */
    PROTOCOL_FD_BOX_SOCKET, /* any socket of the box's network namespace */
    PROTOCOL_ATTACH_FDS,
};

enum protocol_hook_fd {
    PROTOCOL_FD_NETWORKS,
    PROTOCOL_FD_PORTS,
    PROTOCOL_FD_STATE,
    PROTOCOL_FD_REFUSALS,
    /* The four links. While the launcher holds them, the loader's death detaches nothing. */
    PROTOCOL_FD_LINKS,
    PROTOCOL_HOOK_FDS = PROTOCOL_FD_LINKS + 4,
};

struct protocol_entry {
    uint32_t map; /* PROTOCOL_FD_NETWORKS or PROTOCOL_FD_PORTS */
    uint32_t value;
    union {
        struct map_network_key network;
        struct map_port_key port;
    } key;
};

struct protocol_request {
    uint16_t version;
    uint16_t type;
    uint32_t owner;              /* OPEN: whose box it is. Only root may name another user. */
    struct protocol_entry entry; /* UPDATE */
};

struct protocol_reply {
    char failure[256]; /* empty on success */
};
