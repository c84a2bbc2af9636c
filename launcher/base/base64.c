/* SPDX-License-Identifier: MIT */
#include "base/base64.h"

#include <ctype.h>
#include <stdint.h>
#include <string.h>

static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

void base64_encode(const void *bytes, size_t length, char *out)
{
    for (size_t at = 0; at < length; at += 3) {
        uint32_t group = 0;

        for (size_t i = 0; i < 3; i++)
            group = group << 8 | (at + i < length ? ((const uint8_t *)bytes)[at + i] : 0);
        for (size_t i = 0; i < 4; i++)
            *out++ = (char)(at + i <= length ? digits[group >> (18 - 6 * i) & 63] : '=');
    }
}

bool base64_decode(const char *text, size_t length, char *out, size_t *decoded)
{
    uint32_t group = 0;
    size_t count = 0;
    size_t padding = 0;
    bool valid = true;

    *decoded = 0;
    for (size_t i = 0; i < length; i++) {
        const char *digit = memchr(digits, text[i], sizeof(digits) - 1);

        if (!digit) {
            padding += text[i] == '=';
            valid &= text[i] == '=' || isspace((unsigned char)text[i]);
            continue;
        }
        valid &= padding == 0;
        group = group << 6 | (uint32_t)(digit - digits);
        /* Each digit but the first of a group of four completes a byte. */
        if (count++ % 4 != 0)
            out[(*decoded)++] = (char)(group >> (count * 6 % 8));
    }
    return valid && padding <= 2 && (count + padding) % 4 == 0;
}
