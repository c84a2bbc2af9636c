/* SPDX-License-Identifier: MIT */
/*
 * Keys pass at once. A paste that may be a path is held until the box can read the file, because an
 * agent looks for it as soon as the paste ends. A box can make the terminal send replies, so
 * nothing inside a reply counts as the user's.
 */
#include "supervisor/desktop/paste.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/keys.h"
#include "host/host.h"
#include "supervisor/box/box.h"
#include "supervisor/box/share.h"
#include "supervisor/desktop/clipboard.h"
#include "supervisor/desktop/image_paths.h"
#include "supervisor/terminal/notice.h"
#include "supervisor/terminal/pty_relay.h"

#define PASTE_BEGIN "\033[200~"
#define PASTE_END "\033[201~"

enum {
    MARKER = sizeof(PASTE_END) - 1,
    SHORTEST_DROP = sizeof("/a.png") - 1,
    LONGEST_DROP = 1024, /* far less than a read, so it is no middle piece of a long reply */
    LONGEST_PASTE = 4096,
    MAX_QUEUED = 8192,
    SEQUENCE_MS = 100, /* after this, an ESC was the Escape key */
    PASTE_MS = 250,
    WORK_MS = 5000,
    MAGIC_BYTES = 12,
};

static const struct plan *plan;
static struct keys keys;
static int last_key;
static uint64_t last_input;

/* Input that the box has not been sent. The first `scanned` bytes have been through `keys`. */
static struct text queue;
static size_t scanned;
static enum {
    PASSING,
    COLLECTING, /* the queue starts with the text of a paste */
    WAITING,    /* for the work on its first `work.length` bytes */
} stage;

static struct {
    bool running; /* it may outlast the wait */
    size_t length;
    strings paths; /* none for Ctrl-V */
    size_t next;
    struct text places; /* where the box has the images */
    bool moved;         /* those are not the paths that were pasted */
    struct share_request share;
    struct tier_call call;
} work;

static void stop_waiting(struct timer *timer);
static void start_work(struct timer *timer);
static struct timer deadline = {.fire = stop_waiting, .urgent = true};
static struct timer turn = {.fire = start_work};

/* Puts `bytes` in place of the first `length` that have been scanned. */
static void replace_head(size_t length, const char *bytes)
{
    struct text rest = {0};

    text_add(&rest, bytes);
    text_add_bytes(&rest, text_string(&queue) + length, queue.length - length);
    text_free(&queue);
    queue = rest;
    scanned = scanned - length + strlen(bytes);
}

static void release(size_t length)
{
    pty_relay_deliver(text_string(&queue), length, stage == WAITING);
    replace_head(length, "");
}

static void wait_for_work(size_t length, strings paths)
{
    stage = WAITING;
    work.running = true;
    work.length = length;
    work.paths = paths;
    work.next = 0;
    work.moved = false;
    loop_after(&turn, 0);
    loop_after(&deadline, WORK_MS);
}

static void examine(size_t length)
{
    autofree char *text = xstrndup(queue.data, length);
    strings paths = work.running ? (strings){0} : image_paths_in(text, plan->home);

    stage = PASSING;
    loop_cancel(&deadline);
    if (paths.count > 0)
        wait_for_work(length, paths);
}

static bool was(const char *marker)
{
    return !keys.pending && keys.length == MARKER && memcmp(keys.bytes, marker, MARKER) == 0;
}

static void on_control_v(void)
{
    clipboard_permit();
    if (plan->policy->paste_image != PASTE_AS_PATH || work.running || scanned < keys.length)
        return;
    release(scanned - keys.length);
    wait_for_work(keys.length, (strings){0});
}

static void scan_byte(void)
{
    char byte = queue.data[scanned++];
    bool in_reply = last_key == KEY_REPLY;

    /* Alt-] and the like look like the start of a reply, but no reply holds these bytes. */
    if (in_reply && (((unsigned char)byte < ' ' && byte != KEY_ESCAPE && byte != '\a') ||
                     (byte == '[' && keys.bytes[keys.length - 1] == KEY_ESCAPE))) {
        keys_reset(&keys);
        if (byte == '[')
            keys_take(&keys, KEY_ESCAPE);
    }
    last_key = keys_take(&keys, byte);
    if (last_key == KEY_CONTROL('v')) {
        on_control_v();
    } else if (stage == PASSING && was(PASTE_BEGIN)) {
        release(scanned);
        stage = COLLECTING;
        loop_after(&deadline, PASTE_MS);
    } else if (stage == COLLECTING && was(PASTE_END)) {
        examine(scanned - MARKER);
    } else if (stage == COLLECTING && scanned > LONGEST_PASTE) {
        stage = PASSING;
    }
}

static void advance(void)
{
    while (stage != WAITING && scanned < queue.length)
        scan_byte();
    release(stage == PASSING ? scanned : 0);
}

static void stop_waiting(struct timer *timer)
{
    loop_cancel(timer);
    stage = PASSING;
    advance();
}

/* Unless the program has asked for bracketed paste, a drop is just text that comes all at once. */
static void scan_drop(void)
{
    bool plain = !keys.pasting;

    while (plain && stage == PASSING && scanned < queue.length &&
           ((unsigned char)queue.data[scanned] >= ' ' || strchr("\r\n", queue.data[scanned]))) {
        scan_byte();
        plain = last_key < KEY_UP || last_key == KEY_OTHER;
    }
    if (plain && scanned == queue.length)
        examine(strcspn(queue.data, "\r\n"));
}

static void take_input(const char *bytes, size_t length)
{
    bool may_be_drop = stage == PASSING && length >= SHORTEST_DROP && length <= LONGEST_DROP;

    if (stage == PASSING && keys.pending && !keys.pasting && keys.length == 1 &&
        loop_now() - last_input > SEQUENCE_MS && length > 0 && !strchr("]P_", *bytes))
        keys_reset(&keys);
    last_input = loop_now();
    text_add_bytes(&queue, bytes, length);
    if (queue.length > MAX_QUEUED)
        stage = PASSING;
    else if (may_be_drop)
        scan_drop();
    advance();
}

static void end_work(void)
{
    bool awaited = stage == WAITING;

    if (awaited && work.moved)
        replace_head(work.length, text_string(&work.places));
    strings_free(&work.paths);
    text_free(&work.places);
    work.running = false;
    if (awaited)
        stop_waiting(&deadline);
}

static void add_place(const char *place)
{
    text_add(&work.places, work.places.length > 0 ? " " : "");
    text_add_shell(&work.places, place);
}

static void on_shared(struct share_request *request, const struct error *failure)
{
    if (failure)
        notice_give(failure->what, failure->fix);
    add_place(failure ? request->path : request->place);
    work.moved |= !failure && !string_equal(request->place, request->path);
    loop_after(&turn, 0);
}

static bool is_image(const char *path)
{
    autoclose int fd = host_open(path, O_RDONLY, HOST_CONTAINED);
    char start[MAGIC_BYTES];
    ssize_t length = fd < 0 ? -1 : read(fd, start, sizeof(start));

    return length > 0 && image_paths_is_image(start, (size_t)length);
}

static void share_next(void)
{
    while (work.next < work.paths.count) {
        const char *path = work.paths.items[work.next++];

        if (is_image(path)) {
            work.share = (struct share_request){.path = path, .done = on_shared};
            share_submit(&work.share);
            return;
        }
        add_place(path);
    }
    end_work();
}

static void on_stored(struct tier_call *call, const struct error *failure)
{
    (void)call;
    if (failure)
        notice_give("cannot paste the image", failure->what);
    work.moved = !failure;
    end_work();
}

/* For an agent that would ask the display itself: Ctrl-V becomes a paste of the image's path. */
static void store_image(void)
{
    static unsigned count;
    struct error error;

    if (!clipboard_peek(&error)) {
        end_work();
        return;
    }
    autotext struct text image = clipboard_take();
    autofree char *name = xasprintf("pasted/%u.png", ++count);
    text_printf(&work.places, PASTE_BEGIN PLAN_RUN_DIR "/%s" PASTE_END, name);
    work.call.done = on_stored;
    box_tier()->put_files(&(struct tier_file){name, &image, NULL}, 1, &work.call);
}

static void start_work(struct timer *timer)
{
    (void)timer;
    if (work.paths.count > 0)
        share_next();
    else
        store_image();
}

void paste_start(const struct plan *run_plan)
{
    plan = run_plan;
    pty_relay_divert_input(take_input);
}
