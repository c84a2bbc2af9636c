/* SPDX-License-Identifier: MIT */
/*
 * The one byte stream between the host and a virtual machine, which carries many channels. Both
 * sides run this code, and neither trusts the other.
 *
 * A channel joins two descriptors on one side to two on the other. A sender may have only
 * LINK_WINDOW bytes of a channel under way, so a stalled channel delays no other, and bounds the
 * receiver's memory.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    LINK_CHANNELS = 2048, /* the host opens the even ones, and the guest the odd */
    LINK_WINDOW = 64 << 10,
    LINK_MAX_CONTENT = 32 << 10,
    LINK_MAX_QUEUE = 4 << 20,
};

enum link_type {
    LINK_OPEN,   /* value: the channel's purpose */
    LINK_DATA,   /* value: how many bytes follow */
    LINK_CREDIT, /* value: how many bytes were delivered */
    LINK_END,    /* no more data. value: whether the source broke off */
    LINK_STOP,   /* further data would be dropped */
    LINK_CLOSE,  /* the sender's last frame on the channel */
    LINK_NOTE,   /* channel: the note's kind. value: how many bytes follow */
};

struct link_frame {
    uint16_t type;
    uint16_t channel;
    uint32_t value;
};

/* Non-blocking descriptors, which the link takes. Either may be -1; both, to refuse a channel. */
struct link_ends {
    int source;
    int sink;
    bool greets; /* the channel starts with one extra byte, to say that it was not refused */
};

/*
 * A channel of the guest's that gets its ends once the host's have connected, which an empty
 * LINK_DATA says. The caller keeps it.
 */
struct link_wait {
    /* Called once. link_attach() must follow, then or later. */
    void (*answered)(struct link_wait *wait, bool is_open);
    uint16_t number; /* private */
};

struct link_events {
    struct link_ends (*opened)(uint32_t purpose);
    /* False if the note is malformed. */
    bool (*noted)(uint16_t kind, const void *bytes, size_t length);
    /* The other side has gone or broken the protocol. The link has stopped. */
    void (*failed)(const char *why);
};

/* Serves the non-blocking `stream`, which it takes, from the event loop. */
void link_start(int stream, bool is_host, const struct link_events *events);
/* Closes the stream and every channel. */
void link_stop(void);

/* Both ends for a socket or a terminal, which it takes. `fd` may be -1. */
struct link_ends link_ends_of(int fd);
/* If every channel is in use, the ends are closed. */
void link_open(uint32_t purpose, struct link_ends ends);
/* Opens a channel with no ends yet. False if every channel is in use. */
bool link_await(uint32_t purpose, struct link_wait *wait);
void link_attach(struct link_wait *wait, struct link_ends ends);
/* Ends this channel's data once its source runs dry, even if a writer remains. */
void link_finish(uint32_t purpose);
void link_note(uint16_t kind, const void *bytes, size_t length);
