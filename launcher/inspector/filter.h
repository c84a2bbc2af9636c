/* SPDX-License-Identifier: MIT */
/*
 * A filter reads the body of a request before any of the request reaches the server, and may read
 * the reply before any of that reaches the client. The supervisor's verdict on the head chooses it
 * (supervisor/inspect/inspect_filters.h). A filter sees content only: no framing and no coding.
 */
#pragma once

#include "base/memory.h"
#include "inspector/buffer.h"
#include "proto/inspector_proto.h"

enum filter_outcome {
    FILTER_PASS,   /* send `body`, changed or not, and whatever follows it */
    FILTER_MORE,   /* call again with more; at the end or the limit, this refuses the request */
    FILTER_WAIT,   /* for a note from the supervisor, which goes to resume() */
    FILTER_ANSWER, /* the client gets `status`, `content_type` and `body` in the server's place */
};

/* One request and its reply. Idle when zeroed. */
struct filter_call {
    const struct filter *filter;
    uint64_t id;
    char *argument;         /* from the verdict */
    struct http_head head;  /* of the request, with its placeholders */
    struct buffer body;     /* of the request, then of the reply */
    bool complete;          /* `body` is all of it */
    unsigned status;        /* of the reply or the answer */
    char *content_type;     /* likewise; it is freed with the call */
    char *refusal;          /* why an answer is logged as a refusal, or NULL; likewise */
    void *state;            /* the filter's own; likewise */
    struct fdpass_fds *fds; /* those that came with the note, during resume() */
    bool must_finish;
};

struct filter {
    size_t limit;      /* bytes of a body that may be held */
    bool takes_prefix; /* request() is also called while the body is incomplete */
    enum filter_outcome (*request)(struct filter_call *call);
    /* The rest are optional. */
    enum filter_outcome (*resume)(struct filter_call *call, const struct inspector_message *note);
    /* It gets the whole reply, even if the client has gone. The client gets no other field. */
    enum filter_outcome (*reply)(struct filter_call *call);
    void (*release)(struct filter_call *call);
};

/* By enum inspector_filter. */
extern const struct filter *const filter_table[INSPECTOR_FILTER_END];

/* Prepares a plain-text answer that is logged as a refusal, and returns FILTER_ANSWER. */
enum filter_outcome filter_refuse(struct filter_call *call, unsigned status, const char *format,
                                  ...) PRINTF_LIKE(3, 4);
/* Sends the `status`, `flags` and `texts` of `note` to the supervisor's side of the filter. */
void filter_tell(const struct filter_call *call, struct inspector_message note);

/* While this is on, the reply is awaited even if the connection is cut or the supervisor ends. */
void filter_set_must_finish(struct filter_call *call, bool on);

/* The rest serves the framing. */

/* Shows the filter the body so far. The result is FILTER_MORE only if more can come. */
enum filter_outcome filter_offer(struct filter_call *call);
/* Logs the answer that the client is about to get. */
void filter_report(const struct filter_call *call);
void filter_end(struct filter_call *call);
