/* SPDX-License-Identifier: MIT */
#include "proto/gateway_proto.h"

bool gateway_is_valid(const struct gateway_message *message)
{
    if (message->type < GATEWAY_READY || message->type >= GATEWAY_TYPE_END ||
        message->status > GATEWAY_FAILED)
        return false;
    for (size_t i = 0; i < sizeof(message->name); i++) {
        if (message->name[i] == '\0')
            return true;
        if (message->name[i] < ' ' || message->name[i] > '~')
            return false;
    }
    return false;
}
