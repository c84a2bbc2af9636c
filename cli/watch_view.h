/* SPDX-License-Identifier: MIT */
/* Holds and draws what `watch` knows about a run. All of its output is printable ASCII. */
#pragma once

#include <jansson.h>

#include "base/text.h"

/* The lists hold the run's messages, oldest first. See proto/control_proto.h. */
struct view {
    const char *run;
    json_t *status; /* NULL until the run has answered */
    json_t *totals; /* an object, by host */
    json_t *events;
    json_t *questions;
    char notice[1024]; /* the outcome of the last key */
};

struct view view_new(const char *run);
void view_take(struct view *view, json_t *message);
/* The question that a key would answer, or NULL. */
const json_t *view_question(const struct view *view);
/* Whether a connection waits on the question. Otherwise it was already refused. */
bool view_is_held(const json_t *question);

/* The whole screen, from its top left corner. */
void view_draw(const struct view *view, struct text *out, size_t width, size_t height);
/* One message as a plain line, if it is worth one. */
void view_add_line(const struct view *view, const json_t *message, struct text *out);
/* The table of totals as plain lines, if there are any. */
void view_add_totals(const struct view *view, struct text *out, size_t width);
