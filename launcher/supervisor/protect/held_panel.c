/* SPDX-License-Identifier: MIT */
/*
 * The work is done by `agentjail diff`, `apply` and `discard` as children. So a fault there does
 * not end the run, and `apply` refuses whatever differs from what `diff` last showed.
 */
#include "supervisor/protect/held_panel.h"

#include <string.h>
#include <unistd.h>

#include "base/child.h"
#include "base/hash.h"
#include "base/loop.h"
#include "plan/held_scope.h"
#include "review/held_changes.h"
#include "supervisor/protect/held_follow.h"
#include "supervisor/terminal/panel.h"
#include "supervisor/terminal/pty_relay.h"

enum {
    LOOK_MS = 2000,
    MOST_NAMED = 8,
    MAX_OUTPUT = 256 << 10,
    COMMAND_MS = 60000,
    VIEW = 'v',
    APPLY = 'y',
    DISCARD = 'd',
};

static const struct panel_choice before_reading[] = {
    {VIEW, "view the changes"}, {PANEL_NO, "not now"}, {0}};
static const struct panel_choice after_reading[] = {
    {APPLY, "apply to the host"}, {DISCARD, "discard"}, {PANEL_NO, "not now"}, {0}};

static struct {
    struct held_store *store;
    const struct text *known;
    struct panel_item item;
    struct text text;
    uint64_t digest; /* of the changes that were last found */
    bool listed, announced;
} offer;

static bool run_subcommand(const char *verb, struct text *output, struct error *error)
{
    struct child child = {.path = "/proc/self/exe",
                          .argv = (const char *[]){"agentjail", verb, "--held", held_scope(), NULL},
                          .environment = environ,
                          .folder = offer.store->review.workspace,
                          .detached = true,
                          .output = output,
                          .errors = output,
                          .limit = MAX_OUTPUT,
                          .milliseconds = COMMAND_MS,
                          .serves_loop = true};

    held_follow_yield();
    int status = child_run(&child, error);
    if (status < 0)
        return error_set_with_fix(error, error_of("`agentjail %s --held` %s", verb, error->what),
                                  "run it in another terminal, or after the box has ended");
    /* The patch of a binary file is not exact, which it says itself. */
    if (status == 0 || (string_equal(verb, "diff") && strstr(text_string(output), "diff --git ")))
        return true;
    autofree char *first = xstrndup(text_string(output), strcspn(text_string(output), "\n"));
    return error_set(error, "%s", first);
}

static void ask(const struct panel_choice *choices, const struct error *failure)
{
    offer.item.text = text_string(&offer.text);
    offer.item.choices = choices;
    if (offer.listed)
        panel_reopen(&offer.item, failure);
    else
        panel_add(&offer.item);
    offer.listed = true;
}

static void settle(const char *outcome)
{
    offer.listed = false;
    panel_settle(&offer.item, outcome);
}

static void on_answered(struct panel_item *item, char key)
{
    const char *verb = key == VIEW ? "diff" : key == APPLY ? "apply" : "discard";
    autotext struct text output = {0};
    struct error error;

    (void)item;
    if (key == PANEL_NO) {
        settle(NULL);
    } else if (!run_subcommand(verb, &output, &error)) {
        ask(before_reading, &error);
    } else if (key == VIEW) {
        text_clear(&offer.text);
        text_add(&offer.text, text_string(&output));
        ask(after_reading, NULL);
    } else {
        offer.announced = false;
        settle(output.data ? string_trim(output.data) : NULL);
    }
}

/* Returns a digest of the changes that are news, or 0 if there is none. */
static uint64_t describe(const held_items *items, struct text *text)
{
    uint64_t digest = 0;
    size_t count = 0;

    text_add(text, "\n");
    vec_each (item, items) {
        autofree char *line = held_item_digest(item);
        autofree char *name = held_item_name(item, offer.store->review.workspace);
        autofree char *safe = string_escaped(name);

        if (item->folder)
            continue;
        if (!strstr(text_string(offer.known), line))
            digest = hash_fnv1a(digest ?: HASH_START, line, strlen(line));
        if (count++ < MOST_NAMED)
            text_printf(text, "  %s  %s\n", item->verb, safe);
    }
    if (count > MOST_NAMED)
        text_printf(text, "  and %zu more\n", count - MOST_NAMED);
    text_add(text, "\nThe box sees them already. Once applied, they may run on the host.\n");
    return digest;
}

static void on_compared(void)
{
    autotext struct text text = {0};
    held_items items = {0};

    held_changes_list(offer.store, &(strings){0}, &items);
    uint64_t digest = describe(&items, &text);
    vec_each (item, &items)
        release_memory(&item->path);
    release_memory(&items.items);
    if (digest == offer.digest)
        return;
    offer.digest = digest;
    if (digest == 0) {
        offer.listed = false;
        panel_remove(&offer.item);
        return;
    }
    text_clear(&offer.text);
    text_add(&offer.text, text.data);
    offer.item.silent = offer.announced;
    offer.announced = true;
    ask(before_reading, NULL);
}

static void on_look(struct timer *timer)
{
    (void)timer;
    if (panel_is_available())
        held_follow_look();
}

/* No watch sees every write to the copies. A command that writes one also prints something. */
static void on_output(void)
{
    static struct timer look = {.fire = on_look};

    if (!look.next)
        loop_after(&look, LOOK_MS);
}

void held_panel_start(struct held_store *store, const struct text *known)
{
    if (!panel_is_available())
        return;
    offer.store = store;
    offer.known = known;
    offer.item = (struct panel_item){.title = "the box changed files that are held",
                                     .answered = on_answered};
    held_follow_listen(on_compared);
    pty_relay_on_output(on_output);
}
