/* SPDX-License-Identifier: MIT */
/* The supervisor's side of the inspector's filters (inspector/filter.h): which request gets one. */
#pragma once

#include "policy/decide.h"
#include "proto/inspector_proto.h"

/* What is to happen to a request that the rules allow. It lasts until the request is logged. */
struct filter_choice {
    uint64_t id;         /* for an INSPECTOR_NOTE through inspect_link_send() */
    uint64_t secrets;    /* those whose values the request would get, in any header */
    const char *refusal; /* if set, the request is refused for this reason */
    enum inspector_filter filter;
    const char *argument; /* for the filter; at most INSPECTOR_PATH_LIMIT bytes */
    /* These are optional. `noted` gets each filter_tell(), and returns whether it was valid. */
    bool (*noted)(struct filter_choice *choice, const struct inspector_message *note);
    void (*ended)(struct filter_choice *choice);
    void *context;
};

/* Fills in `choice` and returns true, if the request is one of the chooser's. */
typedef bool filter_chooser(const struct request_facts *facts,
                            const struct request_verdict *verdict, struct filter_choice *choice);

/* Choosers are asked in the order of these calls. A request has at most one filter. */
void inspect_filters_add(filter_chooser *chooser);
void inspect_filters_choose(const struct request_facts *facts,
                            const struct request_verdict *verdict, struct filter_choice *choice);
