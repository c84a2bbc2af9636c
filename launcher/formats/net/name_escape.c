/* SPDX-License-Identifier: MIT */
#include "formats/net/name_escape.h"

#include <stdint.h>
#include <stdio.h>

void name_escape(const void *bytes, size_t length, char out[HOSTNAME_SIZE])
{
    size_t used = 0;

    for (size_t i = 0; i < length; i++) {
        uint8_t byte = ((const uint8_t *)bytes)[i];
        bool plain = byte > ' ' && byte <= '~' && byte != '\\';
        size_t width = plain ? 1 : 4;

        if (used + width >= HOSTNAME_SIZE)
            break;
        snprintf(out + used, width + 1, plain ? "%c" : "\\x%02x", byte);
        used += width;
    }
    out[used] = '\0';
}

bool name_normalize(const void *bytes, size_t length, char out[HOSTNAME_SIZE])
{
    if (hostname_normalize(bytes, length, out))
        return true;
    name_escape(bytes, length, out);
    return false;
}
