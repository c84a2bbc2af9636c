/* SPDX-License-Identifier: MIT */
#include "base/loop.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <time.h>

#include "base/report.h"

static int epoll = -1;
static struct epoll_event collected[64];
static int collected_count;
/*
 * Two rings sorted by due time, the second of urgent timers. Most timers share a duration, so
 * insertion from the end is quick.
 */
static struct timer rings[2] = {{.previous = &rings[0], .next = &rings[0]},
                                {.previous = &rings[1], .next = &rings[1]}};

/* One at a time, so that no handler can free a watch whose event is already collected. */
static void on_urgent(struct watch *set, uint32_t events)
{
    struct epoll_event event;

    (void)events;
    if (epoll_pwait(set->fd, &event, 1, 0, NULL) == 1) {
        struct watch *watch = event.data.ptr;
        watch->ready(watch, event.events);
    }
}

/* The urgent watches have an epoll set of their own, which is made for the first of them. */
static struct watch urgent_set = {.fd = -1, .ready = on_urgent};

void loop_init(void)
{
    for (struct timer *ring = rings; ring < rings + ARRAY_LEN(rings); ring++)
        while (ring->next != ring)
            loop_cancel(ring->next);
    release_fd(&urgent_set.fd);
    urgent_set.events = 0;
    release_fd(&epoll);
    epoll = epoll_create1(EPOLL_CLOEXEC);
    if (epoll < 0)
        die_errno("cannot create an event loop");
}

static void forget(struct watch *watch)
{
    for (int i = 0; i < collected_count; i++)
        if (collected[i].data.ptr == watch)
            collected[i].data.ptr = NULL;
    watch->events = 0;
}

bool loop_watch(struct watch *watch, uint32_t events)
{
    struct epoll_event event = {.events = events, .data.ptr = watch};
    int operation = !events ? EPOLL_CTL_DEL : watch->events ? EPOLL_CTL_MOD : EPOLL_CTL_ADD;

    if (events == watch->events)
        return true;
    if (!events)
        forget(watch);
    if (watch->urgent && urgent_set.fd < 0)
        urgent_set.fd = epoll_create1(EPOLL_CLOEXEC);
    if (watch->urgent && (urgent_set.fd < 0 || !loop_watch(&urgent_set, EPOLLIN)))
        return false;
    if (epoll_ctl(watch->urgent ? urgent_set.fd : epoll, operation, watch->fd, &event) < 0)
        return false;
    watch->events = events;
    return true;
}

void loop_close(struct watch *watch)
{
    loop_watch(watch, 0);
    release_fd(&watch->fd);
}

void loop_close_unshared(struct watch *watch)
{
    forget(watch);
    release_fd(&watch->fd);
}

uint64_t loop_now(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

void loop_cancel(struct timer *timer)
{
    if (!timer->next)
        return;
    timer->previous->next = timer->next;
    timer->next->previous = timer->previous;
    timer->previous = timer->next = NULL;
}

void loop_after(struct timer *timer, uint64_t milliseconds)
{
    loop_cancel(timer);
    timer->due = loop_now() + milliseconds;

    struct timer *ring = &rings[timer->urgent];
    struct timer *before = ring->previous;
    while (before != ring && before->due > timer->due)
        before = before->previous;
    timer->previous = before;
    timer->next = before->next;
    before->next->previous = timer;
    before->next = timer;
}

/* The shorter of `limit`, where -1 is none, and the time until the ring's first timer. */
static int time_to_wait(const struct timer *ring, int limit)
{
    if (ring->next == ring)
        return limit;
    uint64_t now = loop_now();
    uint64_t wait = ring->next->due > now ? ring->next->due - now : 0;
    int most = limit < 0 ? INT_MAX : limit;
    return wait > (uint64_t)most ? most : (int)wait;
}

static void fire_due(struct timer *ring)
{
    for (uint64_t now = loop_now(); ring->next != ring && ring->next->due <= now;) {
        struct timer *timer = ring->next;
        loop_cancel(timer);
        timer->fire(timer);
    }
}

void loop_turn(void)
{
    int wait = time_to_wait(&rings[0], time_to_wait(&rings[1], -1));

    collected_count = epoll_pwait(epoll, collected, ARRAY_LEN(collected), wait, NULL);
    if (collected_count < 0 && errno != EINTR)
        die_errno("cannot wait for events");
    for (int i = 0; i < collected_count; i++) {
        struct watch *watch = collected[i].data.ptr;
        if (watch)
            watch->ready(watch, collected[i].events);
    }
    collected_count = 0;
    fire_due(&rings[1]);
    fire_due(&rings[0]);
}

void loop_poll(struct pollfd *waits, size_t count, int milliseconds)
{
    waits[count] = (struct pollfd){urgent_set.fd, POLLIN, 0};
    if (poll(waits, count + 1, time_to_wait(&rings[1], milliseconds)) < 0 && errno != EINTR)
        die_errno("cannot wait for events");
    if (waits[count].revents)
        on_urgent(&urgent_set, EPOLLIN);
    fire_due(&rings[1]);
}

bool loop_turn_urgent(int fd, short events, int milliseconds)
{
    struct pollfd waits[2] = {{fd, events, 0}};

    loop_poll(waits, 1, milliseconds);
    return waits[0].revents != 0;
}

bool loop_await(int fd, short events, uint64_t milliseconds)
{
    uint64_t deadline = loop_now() + milliseconds;

    for (uint64_t left = milliseconds;;) {
        if (loop_turn_urgent(fd, events, left > INT_MAX ? INT_MAX : (int)left))
            return true;
        if (left == 0)
            return false;
        uint64_t now = loop_now();
        left = deadline > now ? deadline - now : 0;
    }
}
