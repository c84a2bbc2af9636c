/* SPDX-License-Identifier: MIT */
/*
 * The process's one event loop: epoll and timers. Callers own their watches and timers.
 *
 * Code that must wait in the middle of its work calls loop_await(), which serves only the urgent
 * watches and timers: signals, the terminal and the means to end a run. Their handlers must not
 * wait, nor touch state that such code may be changing.
 */
#pragma once

#include <poll.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/epoll.h>

struct watch {
    int fd;
    void (*ready)(struct watch *watch, uint32_t events);
    uint32_t events; /* private; zero at first */
    bool urgent;
};

struct timer {
    void (*fire)(struct timer *timer);
    /* Private; zero at first. */
    uint64_t due;
    struct timer *previous;
    struct timer *next;

    bool urgent;
};

/* Creates the epoll descriptor, or dies. A forked child is left with no watch and no timer. */
void loop_init(void);

/*
 * Sets the events that `watch` waits for. With zero it leaves the loop, and no event that was
 * already collected reaches it, so it may be freed at once. False, with errno, on failure.
 */
bool loop_watch(struct watch *watch, uint32_t events);
/* Takes `watch` out of the loop and closes its descriptor, if it has one. */
void loop_close(struct watch *watch);
/* As loop_close(), with one system call fewer, for a descriptor that no other process holds. */
void loop_close_unshared(struct watch *watch);

/* Starts or restarts a timer that fires once. */
void loop_after(struct timer *timer, uint64_t milliseconds);
void loop_cancel(struct timer *timer);

/* Waits, with no wake-up while idle, and then runs what is ready. */
void loop_turn(void);
/* Waits for poll() events on `fd`, and serves what is urgent meanwhile. False after the time. */
bool loop_await(int fd, short events, uint64_t milliseconds);
/*
 * As that, but returns after anything urgent too. `fd` may be -1, and `milliseconds` -1: no limit.
 */
bool loop_turn_urgent(int fd, short events, int milliseconds);
/* The same for `count` descriptors. `waits` has room for one more, which the loop uses. */
void loop_poll(struct pollfd *waits, size_t count, int milliseconds);
/* Monotonic milliseconds. */
uint64_t loop_now(void);
