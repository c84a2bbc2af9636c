#include "base/loop.h"

#include <errno.h>
#include <limits.h>
#include <time.h>

#include "base/report.h"

static int epoll = -1;
static struct epoll_event collected[64];
static int collected_count;
/* A ring sorted by due time. Most timers share a duration, so insertion from the end is quick. */
static struct timer timers = {.previous = &timers, .next = &timers};

void loop_init(void)
{
    while (timers.next != &timers)
        loop_cancel(timers.next);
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
    if (epoll_ctl(epoll, operation, watch->fd, &event) < 0)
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

    struct timer *before = timers.previous;
    while (before != &timers && before->due > timer->due)
        before = before->previous;
    timer->previous = before;
    timer->next = before->next;
    before->next->previous = timer;
    before->next = timer;
}

static int time_to_wait(void)
{
    if (timers.next == &timers)
        return -1;
    uint64_t now = loop_now();
    uint64_t wait = timers.next->due > now ? timers.next->due - now : 0;
    return wait > INT_MAX ? INT_MAX : (int)wait;
}

void loop_turn(void)
{
    collected_count = epoll_pwait(epoll, collected, ARRAY_LEN(collected), time_to_wait(), NULL);
    if (collected_count < 0 && errno != EINTR)
        die_errno("cannot wait for events");
    for (int i = 0; i < collected_count; i++) {
        struct watch *watch = collected[i].data.ptr;
        if (watch)
            watch->ready(watch, collected[i].events);
    }
    collected_count = 0;

    for (uint64_t now = loop_now(); timers.next != &timers && timers.next->due <= now;) {
        struct timer *timer = timers.next;
        loop_cancel(timer);
        timer->fire(timer);
    }
}
