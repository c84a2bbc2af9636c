/* SPDX-License-Identifier: MIT */
#include "formats/net/grpc.h"

enum {
    PREFIX_SIZE = 5,
    FLAG_COMPRESSED = 0x01,
    FLAG_TRAILERS = 0x80, /* of gRPC-Web */

    CODE_PERMISSION_DENIED = 7,
    CODE_INTERNAL = 13,
    CODE_UNAVAILABLE = 14,
};

bool grpc_is_named(const struct http_head *head)
{
    struct http_span type;

    return http_find(head, "content-type", &type) == 1 && http_span_skip(&type, "application/grpc");
}

bool grpc_advance(struct grpc_place *place, struct http_span content)
{
    for (size_t at = 0; at < content.length && !place->is_lost;) {
        if (place->prefix == PREFIX_SIZE) {
            size_t count = content.length - at < place->left ? content.length - at : place->left;

            at += count;
            place->left -= (uint32_t)count;
        } else if (place->prefix++ > 0) {
            place->left = place->left << 8 | (uint8_t)content.at[at++];
        } else {
            place->is_lost = (uint8_t)content.at[at++] & ~(FLAG_COMPRESSED | FLAG_TRAILERS);
        }
        if (place->prefix == PREFIX_SIZE && place->left == 0)
            place->prefix = 0;
    }
    return place->prefix == 0 && !place->is_lost;
}

void grpc_add_error(struct text *lines, unsigned status, struct http_span message)
{
    int code = status == 403 ? CODE_PERMISSION_DENIED : CODE_INTERNAL;

    text_printf(lines,
                "grpc-status: %d\r\ngrpc-message: ", status == 502 ? CODE_UNAVAILABLE : code);
    for (size_t i = 0; i < message.length; i++) {
        unsigned char c = (unsigned char)message.at[i];

        text_printf(lines, c < ' ' || c > '~' || c == '%' ? "%%%02X" : "%c", c);
    }
    text_add(lines, "\r\n");
}
