/* SPDX-License-Identifier: MIT */
#include "base/text.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

/* A file or a record may hold a token, and init is a fork. So no text leaves its bytes behind. */
void text_free(struct text *text)
{
    if (text->data)
        explicit_bzero(text->data, text->length);
    release_memory(&text->data);
    *text = (struct text){0};
}

void text_clear(struct text *text)
{
    text->length = 0;
    if (text->data)
        text->data[0] = '\0';
}

const char *text_string(const struct text *text)
{
    return text->data ? text->data : "";
}

char *text_take(struct text *text)
{
    char *data = text->data ? text->data : xstrdup("");

    *text = (struct text){0};
    return data;
}

void text_reserve(struct text *text, size_t extra)
{
    if (text->data && extra < text->capacity - text->length)
        return;
    size_t capacity = (text->length + extra + 64) * 3 / 2;
    struct text grown = {xrealloc(NULL, capacity, 1), text->length, capacity};
    memcpy(grown.data, text_string(text), text->length);
    grown.data[text->length] = '\0';
    text_free(text);
    *text = grown;
}

void text_add_bytes(struct text *text, const void *bytes, size_t length)
{
    text_reserve(text, length);
    if (length > 0)
        memcpy(text->data + text->length, bytes, length);
    text->length += length;
    text->data[text->length] = '\0';
}

void text_add(struct text *text, const char *string)
{
    text_add_bytes(text, string, strlen(string));
}

void text_vprintf(struct text *text, const char *format, va_list args)
{
    for (size_t wanted = 64;;) {
        va_list copy;

        text_reserve(text, wanted);
        size_t room = text->capacity - text->length;
        va_copy(copy, args);
        int length = vsnprintf(text->data + text->length, room, format, copy);
        va_end(copy);
        wanted = length < 0 ? 0 : (size_t)length;
        if (wanted < room) {
            text->length += wanted;
            text->data[text->length] = '\0';
            return;
        }
    }
}

void text_printf(struct text *text, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    text_vprintf(text, format, args);
    va_end(args);
}

/* Decodes one UTF-8 character and returns its length, or 0 if the bytes are not valid. */
static size_t decode(const unsigned char *at, uint32_t *code)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};

    *code = at[0];
    if (at[0] < 0x80)
        return 1;
    if (at[0] < 0xc0 || at[0] > 0xf4)
        return 0;
    size_t length = at[0] < 0xe0 ? 2 : at[0] < 0xf0 ? 3 : 4;
    *code &= 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((at[i] & 0xc0) != 0x80)
            return 0;
        *code = *code << 6 | (at[i] & 0x3f);
    }
    bool surrogate = *code >= 0xd800 && *code < 0xe000;
    return *code < smallest[length] || *code > 0x10ffff || surrogate ? 0 : length;
}

static bool is_unprintable(uint32_t code)
{
    if (code < 0xa0)
        return code < 0x20 || code >= 0x7f;
    bool reorders = code == 0x61c || code == 0x200e || code == 0x200f ||
                    (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    /* Tag characters spell out text that a model reads and a person does not see. */
    bool invisible = code == 0x200b || (code >= 0x2060 && code <= 0x2064) ||
                     (code >= 0xe0000 && code <= 0xe007f);
    return reorders || invisible;
}

void text_add_escaped(struct text *text, const char *string)
{
    text_add(text, "");
    for (const unsigned char *at = (const unsigned char *)string; *at;) {
        uint32_t code;
        size_t length = decode(at, &code);

        if (length == 0 || is_unprintable(code)) {
            text_printf(text, "\\x%02x", *at++);
        } else {
            text_add_bytes(text, at, length);
            at += length;
        }
    }
}

void text_add_json(struct text *text, const char *string)
{
    if (!string) {
        text_add(text, "null");
        return;
    }
    const unsigned char *at = (const unsigned char *)string;
    const unsigned char *plain = at;

    text_add(text, "\"");
    while (*at) {
        uint32_t code;
        size_t length = decode(at, &code);

        if (length > 0 && code != '"' && code != '\\' && !is_unprintable(code)) {
            at += length;
            continue;
        }
        text_add_bytes(text, plain, (size_t)(at - plain));
        if (length == 0)
            text_printf(text, "\\\\x%02x", *at);
        else if (code == '"' || code == '\\')
            text_printf(text, "\\%c", (char)code);
        else if (code > 0xffff)
            text_printf(text, "\\u%04x\\u%04x", 0xd7c0 + (code >> 10), 0xdc00 + (code & 0x3ff));
        else
            text_printf(text, "\\u%04x", code);
        plain = at += length ? length : 1;
    }
    text_add_bytes(text, plain, (size_t)(at - plain));
    text_add(text, "\"");
}

void text_add_shell(struct text *text, const char *string)
{
    bool plain = *string != '\0';

    for (const char *at = string; *at; at++)
        plain &= isalnum((unsigned char)*at) || strchr("%+,-./:=@_", *at);
    if (plain) {
        text_add(text, string);
        return;
    }
    text_add(text, "'");
    for (const char *at = string; *at; at++)
        text_add_bytes(text, *at == '\'' ? "'\\''" : at, *at == '\'' ? 4 : 1);
    text_add(text, "'");
}

char *string_escaped(const char *string)
{
    struct text text = {0};

    text_add_escaped(&text, string);
    return text_take(&text);
}

bool string_equal(const char *a, const char *b)
{
    return a && b && strcmp(a, b) == 0;
}

bool string_ends_with(const char *string, const char *suffix)
{
    size_t length = strlen(string);

    return length >= strlen(suffix) && string_equal(string + length - strlen(suffix), suffix);
}

const char *string_after(const char *string, const char *prefix)
{
    size_t length = strlen(prefix);

    return strncmp(string, prefix, length) == 0 ? string + length : NULL;
}

void string_lower(char *string)
{
    for (; *string; string++)
        *string = (char)tolower((unsigned char)*string);
}

char *string_trim(char *string)
{
    size_t length = strlen(string);

    while (length > 0 && isspace((unsigned char)string[length - 1]))
        string[--length] = '\0';
    while (isspace((unsigned char)*string))
        string++;
    return string;
}

bool string_copy(char *destination, size_t size, const char *source)
{
    size_t length = strnlen(source, size - 1);

    memcpy(destination, source, length);
    destination[length] = '\0';
    return source[length] == '\0';
}

bool string_to_number(const char *string, uint64_t limit, uint64_t *number)
{
    uint64_t value = 0;

    if (!*string)
        return false;
    for (; *string; string++) {
        uint64_t digit = (uint64_t)(*string - '0');
        if (digit > 9 || digit > limit || value > (limit - digit) / 10)
            return false;
        value = value * 10 + digit;
    }
    *number = value;
    return true;
}
