/* SPDX-License-Identifier: MIT */
#include "base/urlpath.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* The byte that an escape at `at` stands for, or -1. */
static int escaped_byte(const char *at, size_t left)
{
    if (left < 3 || at[0] != '%' || !isxdigit((unsigned char)at[1]) ||
        !isxdigit((unsigned char)at[2]))
        return -1;
    return (int)strtol((char[]){at[1], at[2], '\0'}, NULL, 16);
}

static bool is_unreserved(int byte)
{
    return byte > 0 && byte < 0x80 && (isalnum(byte) || strchr("-._~", byte));
}

void urlpath_spell(const char *bytes, size_t length, struct text *out)
{
    for (size_t i = 0; i < length; i++) {
        int escaped = escaped_byte(bytes + i, length - i);
        int byte = escaped < 0 ? (unsigned char)bytes[i] : escaped;

        if (escaped < 0 ? byte > ' ' && byte <= '~' && byte != '%' : is_unreserved(byte))
            text_add_bytes(out, &(char){(char)byte}, 1);
        else
            text_printf(out, "%%%02X", (unsigned)byte);
        i += escaped < 0 ? 0 : 2;
    }
}

static bool is_dots(const char *segment, size_t length)
{
    return (length == 1 || length == 2) && strspn(segment, ".") >= length;
}

bool urlpath_normalize(const char *bytes, size_t length, struct text *out)
{
    autotext struct text spelt = {0};
    bool had_dots = false;

    urlpath_spell(bytes, length, &spelt);
    for (const char *at = text_string(&spelt); *at++ == '/';) {
        size_t size = strcspn(at, "/");
        bool dots = is_dots(at, size);

        if (!dots) {
            text_add_bytes(out, at - 1, size + 1);
        } else if (size == 2 && out->length > 0) {
            out->length = (size_t)(strrchr(out->data, '/') - out->data);
            out->data[out->length] = '\0';
        }
        at += size;
        if (dots && !*at)
            text_add(out, "/");
        had_dots |= dots;
    }
    return had_dots;
}

bool urlpath_decode(char *path)
{
    char *kept = path;

    for (const char *at = path, *end = at + strlen(at); at < end;) {
        int escaped = escaped_byte(at, (size_t)(end - at));

        if (escaped == 0)
            return false;
        *kept++ = (char)(escaped < 0 ? *at : escaped);
        at += escaped < 0 ? 1 : 3;
    }
    *kept = '\0';
    return true;
}

bool urlpath_loosen(const char *path, struct text *out)
{
    autofree char *decoded = xstrdup(path);

    for (int pass = 0; pass < 2; pass++)
        if (!urlpath_decode(decoded))
            return false;
    for (const char *at = decoded; *at; at += strcspn(at, "/\\")) {
        at += strspn(at, "/\\");
        size_t size = strcspn(at, "/\\;");

        if (is_dots(at, size))
            return false;
        if (!string_ends_with(text_string(out), "/"))
            text_add(out, "/");
        urlpath_spell(at, size, out);
    }
    return true;
}
