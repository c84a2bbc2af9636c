/* SPDX-License-Identifier: MIT */
/* Hands each event to the sinks: the log, `watch`, the exit summary and the box's `denied` file. */
#pragma once

#include "supervisor/events/event.h"

/* Frees the event's fields. It never waits, and runs no other module's handler. */
void event_emit(struct event *event);

/* Sets one more sink, which comes last. */
void event_listen(void (*sink)(const struct event *event));

/* Each of these emits an EVENT_TROUBLE. */
void event_trouble(const char *format, ...) PRINTF_LIKE(1, 2);
/* The connection to `subject` found no descriptor or no memory. */
void event_dropped(const char *subject, const char *cause);
/* The connection to `subject` lost what the box sent after the first `sent` bytes. */
void event_loss(const char *subject, uint64_t sent, const char *cause);
