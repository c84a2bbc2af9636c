#include "proto/inspector_proto.h"

#include <stddef.h>
#include <string.h>

enum {
    HEAD_SIZE = offsetof(struct parcel, texts),
    TEXT_LIMIT = (PARCEL_LIMIT - HEAD_SIZE) / PARCEL_TEXTS - 1,
};

size_t parcel_encode(const struct parcel *parcel, char bytes[PARCEL_LIMIT])
{
    char *at = mempcpy(bytes, parcel, HEAD_SIZE);

    for (size_t i = 0; i < PARCEL_TEXTS; i++) {
        if (parcel->texts[i])
            at = mempcpy(at, parcel->texts[i], strnlen(parcel->texts[i], TEXT_LIMIT));
        *at++ = '\0';
    }
    return (size_t)(at - bytes);
}

bool parcel_decode(const char *bytes, size_t length, struct parcel *parcel)
{
    size_t used = HEAD_SIZE;

    if (length < HEAD_SIZE)
        return false;
    memcpy(parcel, bytes, HEAD_SIZE);
    for (size_t i = 0; i < PARCEL_TEXTS; i++) {
        if (used >= length)
            return false;
        parcel->texts[i] = bytes + used;
        used += strnlen(bytes + used, length - used) + 1;
    }
    return used == length && parcel->fault < PARCEL_FAULT_END;
}

const char *parcel_fault_text(enum parcel_fault fault)
{
    static const char *const texts[PARCEL_FAULT_END] = {
        [PARCEL_MALFORMED] = "not plain, unambiguous HTTP/1",
        [PARCEL_TOO_LONG] = "the method or the path is too long",
        [PARCEL_WRONG_HOST] = "Host is not the host that was dialled",
        [PARCEL_NOT_HTTP1] = "the client offers no HTTP/1.1, and nothing else can be inspected",
        [PARCEL_DISTRUSTED] = "the client does not trust the run's CA in /run/agentjail/ca.pem",
        [PARCEL_UNVERIFIED] = "the server's certificate is not trusted",
        [PARCEL_NO_HANDSHAKE] = "TLS with the server failed",
        [PARCEL_NO_RESPONSE] = "the server closed the connection without a response",
        [PARCEL_BAD_RESPONSE] = "the server's response is malformed or ambiguous",
        [PARCEL_COMPRESSED] = "the server compressed its response, which could hide a secret",
        [PARCEL_UNDELIVERED] = "the server did not take it all",
        [PARCEL_NO_ROOM] = "the inspector is out of descriptors or memory",
    };

    return texts[fault];
}
