/* SPDX-License-Identifier: MIT */
/*
 * If the host pulls a change to a held file and the box kept the old one, the box's next
 * `git commit -a` would undo the change. So the copies are compared whenever an entry comes or goes
 * in a watched folder, which includes the git folder. The loop never waits for that, since the
 * box decides how long it takes. A failure leaves the work to the next start, which reports it.
 */
#include "supervisor/protect/held_follow.h"

#include "base/loop.h"
#include "base/path.h"
#include "review/held_changes.h"
#include "supervisor/protect/notify.h"

enum {
    PAUSE_MS = 300,
    PAUSE_FACTOR = 20, /* times the length of the last comparison */
    POLL_MS = 5,
    MAX_WATCHED = 8,
};

enum follow_stage {
    FOLLOW_IDLE,
    FOLLOW_DUE,
    FOLLOW_COMPARING,
    FOLLOW_RECORDING, /* the comparison after a copy was written, which moves its base */
};

static struct {
    struct held_store *store;
    struct scan scanner;
    struct timer timer;
    void (*compared)(void);
    enum follow_stage stage;
    bool stale; /* something changed after the comparison began */
    uint64_t began, took;
} follow;

void held_follow_look(void)
{
    follow.stale = true;
    if (!follow.store || follow.stage != FOLLOW_IDLE)
        return;
    follow.stage = FOLLOW_DUE;
    loop_after(&follow.timer, PAUSE_MS + PAUSE_FACTOR * follow.took);
}

static void begin(enum follow_stage stage)
{
    follow.stage = stage;
    held_changes_begin(follow.store, &follow.scanner, true, NULL);
    loop_after(&follow.timer, POLL_MS);
}

static void end(void)
{
    scan_close(&follow.scanner);
    held_store_unlock(follow.store);
    follow.stage = FOLLOW_IDLE;
    follow.took = loop_now() - follow.began;
}

static bool write_copies(void)
{
    bool written = false;

    vec_each (root, &follow.store->roots)
        written |= held_changes_follow(root, NULL, false) != 0;
    return written;
}

static void on_timer(struct timer *timer)
{
    if (follow.stage == FOLLOW_DUE) {
        follow.began = loop_now();
        follow.stale = !held_store_try_lock(follow.store);
        if (!follow.stale && held_store_reload_marks(follow.store)) {
            begin(FOLLOW_COMPARING);
            return;
        }
    } else if (!scan_poll(&follow.scanner)) {
        loop_after(timer, POLL_MS);
        return;
    } else if (held_changes_take(follow.store, &follow.scanner)) {
        if (follow.stage == FOLLOW_COMPARING && write_copies()) {
            begin(FOLLOW_RECORDING);
            return;
        }
        if (follow.compared)
            follow.compared();
    }
    end();
    if (follow.stale)
        held_follow_look();
}

void held_follow_start(struct held_store *store)
{
    if (store->roots.count == 0)
        return;
    follow.store = store;
    follow.timer.fire = on_timer;
    notify_start(held_follow_look);
    for (size_t i = 0; i < store->roots.count && i < MAX_WATCHED; i++) {
        autofree char *inside = path_join(store->review.layers.items[i].root, "entry");

        notify_above(inside);
    }
}

void held_follow_listen(void (*compared)(void))
{
    follow.compared = compared;
}

void held_follow_yield(void)
{
    if (follow.stage > FOLLOW_DUE)
        end();
    held_follow_look();
}

void held_follow_stop(void)
{
    loop_cancel(&follow.timer);
    if (follow.stage > FOLLOW_DUE)
        end();
    follow.store = NULL;
}
