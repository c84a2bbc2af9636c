/* SPDX-License-Identifier: MIT */
#include "base/hostname.h"

bool hostname_normalize(const char *bytes, size_t length, char out[HOSTNAME_SIZE])
{
    size_t label = 0;

    if (length > 0 && bytes[length - 1] == '.')
        length--;
    if (length >= HOSTNAME_SIZE)
        return false;
    for (size_t i = 0; i < length; i++) {
        char c = bytes[i];

        if (c >= 'A' && c <= 'Z')
            c = (char)(c - 'A' + 'a');
        bool in_label = (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') || c == '-' || c == '_';
        if (in_label ? ++label > 63 : c != '.' || label == 0)
            return false;
        if (c == '.')
            label = 0;
        out[i] = c;
    }
    out[length] = '\0';
    return label > 0;
}
