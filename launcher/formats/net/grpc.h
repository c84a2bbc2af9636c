/* SPDX-License-Identifier: MIT */
/* What an inspector must know of gRPC. Pure functions. */
#pragma once

#include "base/text.h"
#include "formats/net/http.h"

/* A place in a body of messages, each with a flag byte and a length before it. Zero to begin. */
struct grpc_place {
    unsigned prefix; /* bytes of this message's prefix that have been read */
    uint32_t left;   /* of its content */
    bool is_lost;    /* the body is not gRPC after all */
};

/* Whether a request or a response says that its body is gRPC's messages. */
bool grpc_is_named(const struct http_head *head);
/* Steps over `content`. Returns whether a message ends where it does. */
bool grpc_advance(struct grpc_place *place, struct http_span content);
/* Adds the lines of the fields that give a client `message`, and the error for an HTTP status. */
void grpc_add_error(struct text *lines, unsigned status, struct http_span message);
