#include "proto/gateway_proto.h"

bool wire_is_valid(const struct wire_message *message)
{
    if (message->type < WIRE_READY || message->type >= WIRE_TYPE_END ||
        message->status > WIRE_FAILED)
        return false;
    for (size_t i = 0; i < sizeof(message->name); i++) {
        if (message->name[i] == '\0')
            return true;
        if (message->name[i] < ' ' || message->name[i] > '~')
            return false;
    }
    return false;
}
