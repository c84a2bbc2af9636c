/* SPDX-License-Identifier: MIT */
#include "policy/secret_value.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/base64.h"
#include "base/file.h"
#include "base/ids.h"
#include "base/text.h"

#define DIGITS "0123456789"
#define LOWER "abcdefghijklmnopqrstuvwxyz"
#define UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum {
    SHORTEST_PLACEHOLDER = 16,
    LONGEST_PREFIX = 16,
    LONGEST_PREFIX_WORD = 7,
    SHORTEST_BODY = 16,
};

void secret_value_wipe(char **value)
{
    if (*value)
        explicit_bzero(*value, strlen(*value));
    release_memory(value);
}

const char *secret_value_keep(const char *value)
{
    size_t size = strlen(value) + 1;
    char *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (copy == MAP_FAILED || madvise(copy, size, MADV_DONTFORK) < 0 ||
        madvise(copy, size, MADV_DONTDUMP) < 0)
        die_errno("cannot set memory aside for a secret");
    return memcpy(copy, value, size);
}

bool secret_value_check(const char *value, size_t length, struct error *error)
{
    size_t blanks = 0;

    if (length > SECRET_VALUE_LIMIT)
        return error_set(error, "is longer than %d bytes", SECRET_VALUE_LIMIT);
    for (size_t i = 0; i < length; i++) {
        if (value[i] == '\n' || value[i] == '\r')
            return error_set(error, "holds a line break, which is a control character");
        if (iscntrl((unsigned char)value[i]))
            return error_set(error, "holds a control character");
        blanks += value[i] == ' ';
    }
    return blanks < length || error_set(error, "is empty");
}

/* PowerShell's ">" writes UTF-16. */
static size_t narrow(char *bytes, size_t length)
{
    if (length < 2 || length % 2 || memcmp(bytes, "\xff\xfe", 2) != 0)
        return length;
    for (size_t i = 2; i < length; i += 2)
        bytes[i / 2 - 1] = (char)(bytes[i + 1] || bytes[i] & 0x80 ? 0 : bytes[i]);
    return length / 2 - 1;
}

bool secret_value_tidy(char *bytes, size_t length, struct error *error)
{
    size_t mark = strlen(BYTE_ORDER_MARK);
    size_t end = narrow(bytes, length);
    size_t start = end >= mark && memcmp(bytes, BYTE_ORDER_MARK, mark) == 0 ? mark : 0;

    while (start < end && isspace((unsigned char)bytes[start]))
        start++;
    while (start < end && isspace((unsigned char)bytes[end - 1]))
        end--;
    memmove(bytes, bytes + start, end - start);
    explicit_bzero(bytes + (end - start), length + 1 - (end - start));
    return secret_value_check(bytes, end - start, error);
}

/* The words of a passphrase must not be taken for a prefix. */
static bool is_token_body(const char *body)
{
    if (strlen(body) < SHORTEST_BODY)
        return false;
    if (strpbrk(body, UPPER) && strpbrk(body, DIGITS))
        return true;
    for (const char *at = body; *at; at++)
        if (strspn(at, DIGITS LOWER UPPER) >= SHORTEST_BODY)
            return true;
    return false;
}

/* The prefix tells clients and secret scanners what kind of token it is. */
static size_t prefix_length(const char *value)
{
    static const char *const unmarked[] = {"AIza", "AKIA", "ASIA", "eyJ", "ya29."};
    size_t length = 0;

    for (size_t i = 0; i < ARRAY_LEN(unmarked); i++)
        if (string_after(value, unmarked[i]) && is_token_body(value + strlen(unmarked[i])))
            return strlen(unmarked[i]);
    for (;;) {
        size_t letters = strspn(value + length, LOWER);
        size_t word = letters + strspn(value + length + letters, DIGITS);
        size_t end = length + word;

        if (letters == 0 || word > LONGEST_PREFIX_WORD || end >= LONGEST_PREFIX ||
            (value[end] != '_' && value[end] != '-') || !is_token_body(value + end + 1))
            return length;
        length = end + 1;
    }
}

static const char *alphabet_of(const char *body)
{
    static const char *const narrower[] = {DIGITS "abcdef", DIGITS "ABCDEF", DIGITS UPPER};

    for (size_t i = 0; i < ARRAY_LEN(narrower); i++) {
        const char *at = body;

        while (*at && (strchr(narrower[i], *at) || *at == '-'))
            at++;
        if (!*at && at - body >= SHORTEST_BODY)
            return narrower[i];
    }
    return DIGITS LOWER UPPER;
}

static bool is_uuid(const char *value)
{
    return strlen(value) == 36 && value[8] == '-' && value[13] == '-' && value[18] == '-' &&
           value[23] == '-';
}

static size_t placeholder_length(const char *value)
{
    return strlen(value) < SHORTEST_PLACEHOLDER ? SHORTEST_PLACEHOLDER : strlen(value);
}

bool secret_value_fits(const char *value, const char *placeholder)
{
    return strlen(placeholder) == placeholder_length(value) &&
           strncmp(value, placeholder, prefix_length(value)) == 0;
}

char *secret_value_placeholder(const char *value)
{
    size_t given = strlen(value);
    size_t length = placeholder_length(value);
    size_t prefix = prefix_length(value);
    const char *alphabet = alphabet_of(value + prefix);
    int separator = is_uuid(value) ? '-' : prefix && string_after(value, "eyJ") ? '.' : -1;
    char *placeholder = xcalloc(length + 1, 1);

    random_fill(placeholder, length);
    for (size_t i = 0; i < length; i++) {
        if (i < prefix || (i < given && value[i] == separator))
            placeholder[i] = value[i];
        else
            placeholder[i] = alphabet[(unsigned char)placeholder[i] % strlen(alphabet)];
    }
    return placeholder;
}

char *secret_value_replace(const char *text, const char *value, const char *placeholder)
{
    struct text result = {0};

    if (strlen(value) < SECRET_VALUE_DISTINCT || !strstr(text, value))
        return NULL;
    for (const char *found; (found = strstr(text, value)); text = found + strlen(value)) {
        text_add_bytes(&result, text, (size_t)(found - text));
        text_add(&result, placeholder);
    }
    text_add(&result, text);
    return text_take(&result);
}

char *secret_value_to_base64(const char *bytes, size_t length)
{
    char *encoded = xcalloc(BASE64_LENGTH(length) + 1, 1);

    base64_encode(bytes, length, encoded);
    return encoded;
}

char *secret_value_from_base64(const char *encoded)
{
    char *plain = xcalloc(strlen(encoded) + 1, 1);

    base64_decode(encoded, strlen(encoded), plain, &(size_t){0});
    return plain;
}
