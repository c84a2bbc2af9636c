/* SPDX-License-Identifier: MIT */
#include "proto/inspector_proto.h"

#include <stddef.h>
#include <string.h>

enum {
    HEAD_SIZE = offsetof(struct inspector_message, texts),
    TEXT_LIMIT = (INSPECTOR_LIMIT - HEAD_SIZE) / INSPECTOR_TEXTS - 1,
};

uint64_t inspector_stream_id(uint64_t connection, uint32_t stream)
{
    return (uint64_t)stream << 32 | connection;
}

uint32_t inspector_connection_of(uint64_t id)
{
    return (uint32_t)id;
}

size_t inspector_encode(const struct inspector_message *message, char bytes[INSPECTOR_LIMIT])
{
    char *at = mempcpy(bytes, message, HEAD_SIZE);

    for (size_t i = 0; i < INSPECTOR_TEXTS; i++) {
        if (message->texts[i])
            at = mempcpy(at, message->texts[i], strnlen(message->texts[i], TEXT_LIMIT));
        *at++ = '\0';
    }
    return (size_t)(at - bytes);
}

void inspector_send(struct msgq *queue, const struct inspector_message *message,
                    struct fdpass_fds *fds)
{
    char bytes[INSPECTOR_LIMIT];
    size_t length = inspector_encode(message, bytes);

    msgq_send(queue, bytes, length, fds);
    explicit_bzero(bytes, length);
}

bool inspector_decode(const char *bytes, size_t length, struct inspector_message *message)
{
    size_t used = HEAD_SIZE;

    if (length < HEAD_SIZE)
        return false;
    memcpy(message, bytes, HEAD_SIZE);
    for (size_t i = 0; i < INSPECTOR_TEXTS; i++) {
        if (used >= length)
            return false;
        message->texts[i] = bytes + used;
        used += strnlen(bytes + used, length - used) + 1;
    }
    return used == length && message->fault < INSPECTOR_FAULT_END &&
           message->filter < INSPECTOR_FILTER_END;
}

const char *inspector_fault_text(enum inspector_fault fault)
{
    static const char *const texts[INSPECTOR_FAULT_END] = {
        [INSPECTOR_MALFORMED] = "not plain, unambiguous HTTP",
        [INSPECTOR_TOO_LONG] = "the method or the path is too long",
        [INSPECTOR_WRONG_HOST] = "Host is not the host that was dialled",
        [INSPECTOR_NOT_HTTP] =
            "the client offers neither HTTP/1.1 nor HTTP/2, and nothing else can be inspected",
        [INSPECTOR_DISTRUSTED] = "the client does not trust the run's CA in /run/agentjail/ca.pem",
        [INSPECTOR_UNVERIFIED] = "the server's certificate is not trusted",
        [INSPECTOR_NO_HANDSHAKE] = "TLS with the server failed",
        [INSPECTOR_NO_RESPONSE] = "the server closed the connection without a response",
        [INSPECTOR_BAD_RESPONSE] = "the server's response is malformed or ambiguous",
        [INSPECTOR_COMPRESSED] = "the server compressed its response, which could hide a secret",
        [INSPECTOR_UNDELIVERED] = "the server did not take it all",
        [INSPECTOR_NO_ROOM] = "the inspector is out of descriptors or memory",
        [INSPECTOR_FILTERED] = "its content is refused",
    };

    return texts[fault];
}
