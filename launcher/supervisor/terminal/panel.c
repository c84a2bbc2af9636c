/* SPDX-License-Identifier: MIT */
/*
 * The box can make the terminal send replies, and the user may still be typing to the box. So an
 * answer is a key that comes alone, outside any sequence or paste, after the question has been on
 * the screen through a pause in which nothing was typed. The choices appear when that pause ends.
 */
#include "supervisor/terminal/panel.h"

#include <string.h>

#include "base/keys.h"
#include "base/loop.h"
#include "host/places.h"
#include "policy/panel_key.h"
#include "supervisor/events/log.h"
#include "supervisor/terminal/notice.h"
#include "supervisor/terminal/panel_view.h"
#include "supervisor/terminal/pty_relay.h"

enum {
    PAUSE_MS = 400,
    DISPLACED_MS = 1000, /* the user may already be reaching for a key for the old question */
    ESCAPE_MS = 40,      /* for the rest of a sequence */
    STALE_MS = 500,      /* after so long with no input, no sequence is under way */
    FRAME_MS = 30,
    NO_TO_ALL = 'N',
};

static const struct policy *policy;
static int panel_key;
static VEC(struct panel_item *) items;
static struct keys keys;
static uint64_t last_input;

static enum {
    CLOSED,
    OPENING, /* keys are the panel's, and the screen is about to be */
    OPEN,
} state;

static struct {
    struct panel_item *item; /* the selected one */
    size_t page;
    bool read_through; /* the end of its text is on the screen */
    bool armed;        /* and the pause has passed */
    char *message;
} shown;

static struct {
    struct panel_item *item; /* NULL for "no to all" */
    char key;
} answer;

static void on_frame(struct timer *timer);
static void on_pause_over(struct timer *timer);
static void on_answer(struct timer *timer);
static void on_escape_over(struct timer *timer);

static struct timer frame = {.fire = on_frame, .urgent = true};
static struct timer pause_timer = {.fire = on_pause_over, .urgent = true};
static struct timer escape = {.fire = on_escape_over, .urgent = true};
static struct timer answering = {.fire = on_answer};

static size_t index_of(const struct panel_item *item)
{
    size_t index = 0;

    while (index < items.count && items.items[index] != item)
        index++;
    return index;
}

static bool offers(const struct panel_item *item, int key)
{
    for (const struct panel_choice *choice = item->choices; choice->key; choice++)
        if (choice->key == key)
            return !item->busy;
    return false;
}

static void draw(void)
{
    autofree char *place = places_abbreviate(policy->workspace, NULL);
    autofree char *heading = xasprintf("agentjail  %s  %s", log_run(), place);
    autofree const char **titles = (const char **)xcalloc(items.count + 1, sizeof(char *));
    autotext struct text choices = {0};
    autotext struct text out = {0};
    const struct panel_item *item = shown.item;
    struct winsize size = pty_relay_size();

    for (size_t i = 0; i < items.count; i++)
        titles[i] = items.items[i]->title;
    for (size_t i = 0; item && item->choices[i].key; i++)
        text_printf(&choices, "%s[%c] %s", i ? "  " : "", item->choices[i].key,
                    item->choices[i].label);
    struct panel_view view = {.columns = size.ws_col ?: 80,
                              .rows = size.ws_row ?: 24,
                              .heading = heading,
                              .titles = titles,
                              .count = items.count,
                              .selected = index_of(item),
                              .text = item ? item->text : NULL,
                              .message = shown.message,
                              .choices = item && item->busy ? "Working..." : choices.data,
                              .hides_choices = !shown.armed && !(item && item->busy),
                              .page = shown.page};
    shown.read_through = panel_view_draw(&view, &out);
    shown.page = view.page;
    spool_add(pty_relay_screen(), out.data, out.length);
}

static void on_frame(struct timer *timer)
{
    if (spool_is_empty(pty_relay_screen()))
        draw();
    else
        loop_after(timer, FRAME_MS);
}

static void redraw(void)
{
    if (state == OPEN && !frame.next)
        loop_after(&frame, FRAME_MS);
}

static void disarm(uint64_t milliseconds)
{
    if (shown.armed)
        redraw();
    shown.armed = false;
    if (state == OPEN && (!pause_timer.next || pause_timer.due < loop_now() + milliseconds))
        loop_after(&pause_timer, milliseconds);
}

static void on_pause_over(struct timer *timer)
{
    if (!spool_is_empty(pty_relay_screen())) {
        loop_after(timer, PAUSE_MS);
        return;
    }
    loop_cancel(&frame);
    shown.armed = true;
    draw();
}

static void select_at(size_t index, uint64_t pause_ms)
{
    shown.item = items.count ? items.items[index < items.count ? index : items.count - 1] : NULL;
    shown.page = 0;
    disarm(pause_ms);
    redraw();
}

static void say(const char *what, const char *fix)
{
    release_memory(&shown.message);
    if (what)
        shown.message = xasprintf("%s\n%s", what, fix);
}

static void on_screen_given(void)
{
    state = OPEN;
    notice_cancel();
    say(NULL, NULL);
    select_at(0, PAUSE_MS);
}

static void on_screen_lost(void)
{
    state = CLOSED;
    shown.armed = false;
    loop_cancel(&frame);
    loop_cancel(&pause_timer);
}

static void on_keys(const char *bytes, size_t length);

static void listen_if_needed(void)
{
    static const struct pty_borrower borrower = {on_keys, on_screen_given, redraw, on_screen_lost};

    if (panel_key != PANEL_KEY_NONE)
        pty_relay_listen(items.count > 0 || state != CLOSED ? &borrower : NULL);
}

static void close_panel(void)
{
    pty_relay_resume();
    listen_if_needed();
}

static void refuse_all(void)
{
    for (size_t i = items.count; i-- > 0;) {
        if (i >= items.count || !offers(items.items[i], PANEL_NO))
            continue;
        items.items[i]->busy = true;
        items.items[i]->answered(items.items[i], PANEL_NO);
    }
}

static void on_answer(struct timer *timer)
{
    (void)timer;
    if (answer.item)
        answer.item->answered(answer.item, answer.key);
    else
        refuse_all();
}

static void take_answer(int key, bool alone)
{
    bool valid = alone && shown.armed && shown.item && !answering.next &&
                 (key == NO_TO_ALL || (shown.read_through && offers(shown.item, key)));

    disarm(PAUSE_MS);
    if (!valid)
        return;
    answer.item = key == NO_TO_ALL ? NULL : shown.item;
    answer.key = (char)key;
    if (answer.item)
        answer.item->busy = true;
    loop_after(&answering, 0);
}

static void turn_to(size_t page)
{
    shown.page = page;
    disarm(PAUSE_MS);
    redraw();
}

static void take_panel_key(int key, bool alone)
{
    size_t index = index_of(shown.item);

    if (key == 'q' || key == KEY_ESCAPE || key == KEY_CONTROL('c'))
        close_panel();
    else if (key == KEY_UP || key == 'k')
        select_at(index - (index > 0), PAUSE_MS);
    else if (key == KEY_DOWN || key == 'j')
        select_at(index + 1, PAUSE_MS);
    else if (key == KEY_PAGE_UP || key == 'b')
        turn_to(shown.page - (shown.page > 0));
    else if (key == KEY_PAGE_DOWN || key == ' ')
        turn_to(shown.page + (shown.page < SIZE_MAX));
    else if (key == KEY_END || key == 'G')
        turn_to(SIZE_MAX);
    else
        take_answer(key, alone);
}

/*
 * What came in one read goes on in one write, or a program could take its ESC for the Escape key.
 */
static void pass_on(struct text *passed)
{
    if (passed->length > 0)
        pty_relay_send(passed->data, passed->length);
    text_clear(passed);
}

static void take_key(int key, bool alone, struct text *passed)
{
    if (state == CLOSED && key == panel_key && items.count > 0) {
        pass_on(passed);
        state = OPENING;
        pty_relay_pause();
    } else if (state == CLOSED || key == KEY_REPLY) {
        text_add_bytes(passed, keys.bytes, keys.length);
    } else if (key != KEY_IGNORED) {
        take_panel_key(key, alone);
    }
}

static void on_escape_over(struct timer *timer)
{
    autotext struct text passed = {0};
    int key = keys_flush(&keys);

    (void)timer;
    if (key != KEY_PENDING)
        take_key(key, false, &passed);
    pass_on(&passed);
}

static bool is_one_key(struct keys trial, const char *bytes, size_t length)
{
    size_t count = 0;

    for (size_t i = 0; i < length; i++) {
        int key = keys_take(&trial, bytes[i]);

        count += key != KEY_PENDING && key != KEY_IGNORED;
    }
    return count == 1;
}

static void on_keys(const char *bytes, size_t length)
{
    if (loop_now() - last_input > STALE_MS && !keys.pending)
        keys_reset(&keys);
    last_input = loop_now();
    bool alone = is_one_key(keys, bytes, length);
    autotext struct text passed = {0};

    for (size_t i = 0; i < length; i++) {
        int key = keys_take(&keys, bytes[i]);

        if (key != KEY_PENDING)
            take_key(key, alone, &passed);
    }
    pass_on(&passed);
    if (keys.pending)
        loop_after(&escape, ESCAPE_MS);
}

void panel_start(const struct policy *run_policy)
{
    if (!pty_relay_is_running())
        return;
    policy = run_policy;
    panel_key = panel_key_of(policy);
    /* An agent draws the whole screen, so a notice may be no more than a bell. */
    if (!policy->profile || policy->quiet || !panel_is_available())
        return;
    autofree char *hint =
        xasprintf("In a box. If the terminal rings, press %s to see what agentjail refused.\n",
                  panel_key_name());
    pty_relay_print(hint);
}

bool panel_is_available(void)
{
    return policy && panel_key != PANEL_KEY_NONE && pty_relay_can_lend();
}

const char *panel_key_name(void)
{
    static char name[] = "Ctrl-?";

    name[strlen(name) - 1] = (char)('@' + panel_key);
    return panel_is_available() ? name : NULL;
}

static void give_notice(const struct panel_item *item)
{
    autofree char *advice = panel_is_available() ? xasprintf("press %s", panel_key_name())
                            : item->command      ? xasprintf("run: %s", item->command)
                                                 : xstrdup("");

    notice_give(item->title, advice);
}

static int rank(const struct panel_item *item)
{
    return item->waiting ? 2 : !item->minor;
}

void panel_add(struct panel_item *item)
{
    if (!policy)
        return;
    size_t index = items.count;

    item->busy = false;
    vec_push(&items, item);
    /* The newest comes first, since it is the likeliest reason for opening the panel. */
    for (; index > 0 && rank(item) >= rank(items.items[index - 1]); index--)
        items.items[index] = items.items[index - 1];
    items.items[index] = item;
    if (!shown.item)
        select_at(0, DISPLACED_MS);
    redraw();
    listen_if_needed();
    if (state == CLOSED && !item->silent)
        give_notice(item);
}

static void take_off(struct panel_item *item, uint64_t pause_ms)
{
    size_t index = index_of(item);

    if (index == items.count)
        return;
    items.count--;
    for (size_t i = index; i < items.count; i++)
        items.items[i] = items.items[i + 1];
    if (answer.item == item)
        loop_cancel(&answering);
    if (shown.item == item)
        select_at(index, pause_ms);
    if (items.count == 0)
        notice_cancel();
    redraw();
    listen_if_needed();
}

void panel_remove(struct panel_item *item)
{
    take_off(item, DISPLACED_MS);
}

void panel_settle(struct panel_item *item, const char *outcome)
{
    bool stays = item->surprising && !pty_relay_shows_lines();

    take_off(item, PAUSE_MS);
    say(outcome, "");
    if ((items.count == 0 || items.items[0]->minor) && state != CLOSED && !stays)
        close_panel();
    if (outcome && state == CLOSED && pty_relay_shows_lines())
        report("%s", outcome);
}

void panel_reopen(struct panel_item *item, const struct error *failure)
{
    item->busy = false;
    if (shown.item == item)
        select_at(index_of(item), failure ? PAUSE_MS : DISPLACED_MS);
    say(failure ? failure->what : NULL, failure ? failure->fix : NULL);
    if (failure && state == CLOSED)
        notice_give(failure->what, failure->fix);
    redraw();
}
