/* SPDX-License-Identifier: MIT */
/* Undoes what a box's output may have done to the terminal, without parsing that output. */
#pragma once

#include "base/text.h"

/* Zeroed for a terminal that has been sent nothing. */
struct screen_state {
    uint64_t last_bytes; /* the newest is the lowest */
    bool line_open;      /* the output does not end in a newline */
    bool unseen;         /* attributes may have changed with no escape character seen here */
    bool escaped;
    bool alternate;
    bool recoloured;
    bool has_images, has_images_around_tmux; /* by kitty's protocol, which lays them over text */
    enum {
        SCREEN_TEXT,
        SCREEN_ESCAPE,
        SCREEN_CONTROL,
        SCREEN_STRING,
    } within;
    unsigned continuations; /* the bytes that a UTF-8 character still lacks */
};

void screen_note(struct screen_state *screen, const char *bytes, size_t length);
/* Whether other bytes could come now without splitting a sequence or a character. */
bool screen_is_between(const struct screen_state *screen);
/* Add what gives the panel a blank screen in the default style, and what goes back. */
void screen_enter_panel(struct screen_state *screen, struct text *out);
void screen_leave_panel(const struct screen_state *screen, struct text *out);
/* Adds what restores the defaults and erases nothing. After plain ASCII text it adds no byte. */
void screen_reset(struct screen_state *screen, struct text *out);
