/* SPDX-License-Identifier: MIT */
/* Draws the panel. Pure. Every string is escaped here. */
#pragma once

#include "base/text.h"

struct panel_view {
    size_t columns, rows;
    const char *heading;
    const char *const *titles;
    size_t count;
    size_t selected;
    const char *text;    /* of the selected item, or NULL */
    const char *message; /* the last outcome, or NULL */
    const char *choices; /* or NULL */
    bool hides_choices;  /* while keys answer nothing. Their rows stay, and so do the pages. */
    size_t page;         /* of the text; a drawing lowers it to the last one */
};

/* Adds a whole screen. True if that shows the end of the selected item's text. */
bool panel_view_draw(struct panel_view *view, struct text *out);
