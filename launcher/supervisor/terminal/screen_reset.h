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
};

void screen_note(struct screen_state *screen, const char *bytes, size_t length);
/* Adds what restores the defaults and erases nothing. After plain ASCII text it adds no byte. */
void screen_reset(struct screen_state *screen, struct text *out);
