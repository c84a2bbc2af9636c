/* SPDX-License-Identifier: MIT */
#include "supervisor/events/emit.h"

#include <inttypes.h>

#include "supervisor/box/run_dir.h"
#include "supervisor/events/activity.h"
#include "supervisor/events/fold.h"
#include "supervisor/events/log.h"
#include "supervisor/events/summary.h"

static void (*listener)(const struct event *event);

void event_listen(void (*sink)(const struct event *event))
{
    listener = sink;
}

static void log_take(const struct event *event)
{
    if (event->logged || event->kind == EVENT_TROUBLE)
        return;
    if (event->refused && event->kind != EVENT_REQUEST && event->kind != EVENT_PUSH)
        fold_take(event);
    else
        log_add(event);
}

void event_emit(struct event *event)
{
    static void (*const sinks[])(const struct event *) = {log_take, activity_take, summary_take,
                                                          run_dir_take};

    for (size_t i = 0; i < ARRAY_LEN(sinks); i++)
        sinks[i](event);
    if (listener)
        listener(event);
    text_free(&event->fields);
}

void event_trouble(const char *format, ...)
{
    autotext struct text message = {0};
    va_list args;

    va_start(args, format);
    text_vprintf(&message, format, args);
    va_end(args);
    event_emit(&(struct event){.kind = EVENT_TROUBLE, .subject = text_string(&message)});
}

void event_dropped(const char *subject, const char *cause)
{
    event_trouble("a connection to %s was dropped: %s; keep fewer open, or raise the hard limit on "
                  "descriptors (ulimit -Hn)",
                  subject, cause);
}

void event_loss(const char *subject, uint64_t sent, const char *cause)
{
    event_trouble("data was lost: what the box sent to %s was cut off after %" PRIu64 " bytes: %s",
                  subject, sent, cause);
}
