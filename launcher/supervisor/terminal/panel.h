/* SPDX-License-Identifier: MIT */
/*
 * The panel: questions and offers that the user answers in the box's own terminal. While it is
 * open the box's output is paused, and only a key that is pressed after a question has been shown
 * answers it. To ask something:
 *
 *     static const struct panel_choice choices[] = {{'y', "publish"}, {PANEL_NO, "no"}, {0}};
 *     item = (struct panel_item){"Publish port 3000?", .choices = choices, .answered = on_answer};
 *     panel_add(&item);
 *
 * on_answer() does the work, at once or later, and ends with panel_settle() or panel_reopen().
 */
#pragma once

#include "policy/policy.h"

enum {
    PANEL_NO = 'n', /* the choice that grants nothing, which "no to all" picks */
};

/* The panel keeps q, j, k, b, G, N and the space bar for itself. */
struct panel_choice {
    char key;
    const char *label;
};

/* The caller owns it and its strings, and bounds their number. A box may have chosen the text. */
struct panel_item {
    const char *title;                  /* one line, which is also the notice */
    const char *text;                   /* any number of lines, or NULL */
    const struct panel_choice *choices; /* they end with a key of 0 */
    /*
     * Called from the loop, never as an urgent handler. It may free the item once that is settled.
     */
    void (*answered)(struct panel_item *item, char key);
    const char *command; /* what the notice suggests if the panel cannot open, or NULL */
    bool waiting;        /* something in the box waits for the answer, so it is listed first */
    bool silent;         /* it gets no notice */
    bool minor;          /* it is listed last, and does not keep the panel open */
    bool surprising;     /* its outcome must be read, so the panel stays if no line can show it */

    bool busy; /* private: an answer is being carried out */
};

/* Call it once the terminal is relayed. Without a terminal, nothing here has any effect. */
void panel_start(const struct policy *policy);
/* Whether the user could open the panel now. If not, a question needs another way or a "no". */
bool panel_is_available(void);
/* The key's name, such as "Ctrl-]", or NULL if the panel is not available. */
const char *panel_key_name(void);

/* Lists the item and gives notice of it. */
void panel_add(struct panel_item *item);
/* Takes it off the list, if it is there. */
void panel_remove(struct panel_item *item);
/* Its answer has been carried out: removes it, and shows `outcome` unless that is NULL. */
void panel_settle(struct panel_item *item, const char *outcome);
/* Asks again, because the answer failed or the item's text has changed. `failure` may be NULL. */
void panel_reopen(struct panel_item *item, const struct error *failure);
