/* SPDX-License-Identifier: MIT */
#include "base/keys.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "base/memory.h"

enum {
    FIELDS = 3,
    LARGEST_NUMBER = 0x10ffff,
    SHIFT = 1,
    CONTROL = 4,
    LOCKS = 64 | 128,
    RELEASED = 3,
    KITTY_CAPS_LOCK = 57358,
    KITTY_NUM_LOCK = 57360,
    KITTY_FIRST_MODIFIER = 57441,
    KITTY_LAST_MODIFIER = 57454,
    TILDE_END = 4,
    TILDE_PAGE_UP = 5,
    TILDE_PAGE_DOWN = 6,
    TILDE_OTHER_KEY = 27,
    TILDE_PASTE = 200,
    TILDE_PASTE_END = 201,
    MOUSE_BYTES = 3,
};

/* The numbers of "CSI a:b:c;d:e;f", with 0 for those that are absent. */
struct parameters {
    unsigned at[FIELDS][FIELDS];
};

static struct parameters read_parameters(const struct keys *keys)
{
    struct parameters numbers = {0};
    size_t field = 0, part = 0;

    for (size_t i = 2; i < keys->length; i++) {
        char byte = keys->bytes[i];

        if (byte == ';') {
            field++;
            part = 0;
        } else if (byte == ':') {
            part++;
        } else if (byte >= '0' && byte <= '9' && field < FIELDS && part < FIELDS &&
                   numbers.at[field][part] <= LARGEST_NUMBER) {
            numbers.at[field][part] = numbers.at[field][part] * 10 + (unsigned)(byte - '0');
        }
    }
    return numbers;
}

static int modified_key(unsigned code, unsigned field)
{
    unsigned modifiers = (field ? field - 1 : 0) & ~(unsigned)LOCKS;

    if ((code >= KITTY_FIRST_MODIFIER && code <= KITTY_LAST_MODIFIER) ||
        (code >= KITTY_CAPS_LOCK && code <= KITTY_NUM_LOCK))
        return KEY_IGNORED;
    if (code == 0 || code > 0x7f)
        return KEY_OTHER;
    if (modifiers == 0)
        return (int)code;
    if (modifiers == SHIFT && isalpha((int)code))
        return toupper((int)code);
    if (modifiers == CONTROL && (isalpha((int)code) || code == ']' || code == '\\'))
        return KEY_CONTROL((int)code);
    return KEY_OTHER;
}

static int cursor_key(char final)
{
    return final == 'A' ? KEY_UP : final == 'B' ? KEY_DOWN : final == 'F' ? KEY_END : KEY_OTHER;
}

static int tilde_key(struct keys *keys, const struct parameters *numbers)
{
    switch (numbers->at[0][0]) {
    case TILDE_END:
        return KEY_END;
    case TILDE_PAGE_UP:
        return KEY_PAGE_UP;
    case TILDE_PAGE_DOWN:
        return KEY_PAGE_DOWN;
    case TILDE_OTHER_KEY:
        return modified_key(numbers->at[2][0], numbers->at[1][0]);
    case TILDE_PASTE:
    case TILDE_PASTE_END:
        keys->pasting = numbers->at[0][0] == TILDE_PASTE;
        return KEY_OTHER;
    default:
        return KEY_OTHER;
    }
}

static int end_csi(struct keys *keys, char final)
{
    struct parameters numbers = read_parameters(keys);
    const unsigned *codes = numbers.at[0];

    keys->state = KEYS_GROUND;
    if (final == 'M' && keys->length == 3) {
        keys->state = KEYS_MOUSE;
        keys->mouse_bytes = MOUSE_BYTES;
    }
    if (final == 'M' || final == 'm')
        return KEY_IGNORED;
    if (strchr("?>=", keys->bytes[2]) || strchr("IORcnty", final))
        return KEY_REPLY;
    if (numbers.at[1][1] == RELEASED)
        return KEY_IGNORED;
    /* In a layout that is not Latin, the third code is the key's place in the standard one. */
    if (final == 'u')
        return modified_key(codes[0] > 0x7f && codes[2] ? codes[2] : codes[0], numbers.at[1][0]);
    return final == '~' ? tilde_key(keys, &numbers) : cursor_key(final);
}

static int after_escape(struct keys *keys, char byte)
{
    if (byte == '[' || byte == 'O') {
        keys->state = byte == '[' ? KEYS_CSI : KEYS_SS3;
        return KEY_PENDING;
    }
    if (byte && strchr("]PX^_", byte)) {
        keys->state = KEYS_STRING;
        return KEY_REPLY;
    }
    keys->state = byte == KEY_ESCAPE ? KEYS_ESCAPE : KEYS_GROUND;
    return KEY_OTHER;
}

static int in_csi(struct keys *keys, char byte)
{
    bool whole = keys->state == KEYS_CSI && keys->bytes[0] == KEY_ESCAPE;

    if (byte >= ' ' && byte < '@') {
        if (whole && keys->length < KEYS_MAX_SEQUENCE)
            return KEY_PENDING;
        keys->state = KEYS_LONG_CSI;
        return KEY_REPLY;
    }
    if (whole && byte >= '@' && byte <= '~')
        return end_csi(keys, byte);
    keys->state = byte == KEY_ESCAPE ? KEYS_ESCAPE : KEYS_GROUND;
    return KEY_REPLY;
}

static int decode(struct keys *keys, char byte)
{
    switch (keys->state) {
    case KEYS_GROUND:
        if (byte != KEY_ESCAPE)
            return (unsigned char)byte < 0x80 ? byte : KEY_OTHER;
        keys->state = KEYS_ESCAPE;
        return KEY_PENDING;
    case KEYS_ESCAPE:
        return after_escape(keys, byte);
    case KEYS_SS3:
        keys->state = KEYS_GROUND;
        return cursor_key(byte);
    case KEYS_STRING:
    case KEYS_STRING_ESCAPE:
        if (byte == '\a' || (keys->state == KEYS_STRING_ESCAPE && byte == '\\'))
            keys->state = KEYS_GROUND;
        else
            keys->state = byte == KEY_ESCAPE ? KEYS_STRING_ESCAPE : KEYS_STRING;
        return KEY_REPLY;
    case KEYS_MOUSE:
        if (--keys->mouse_bytes == 0)
            keys->state = KEYS_GROUND;
        return KEY_IGNORED;
    default:
        return in_csi(keys, byte);
    }
}

int keys_take(struct keys *keys, char byte)
{
    if (!keys->pending)
        keys->length = 0;
    keys->bytes[keys->length++] = byte;
    int key = decode(keys, byte);

    keys->pending = key == KEY_PENDING;
    return keys->pasting && !keys->pending ? KEY_OTHER : key;
}

int keys_flush(struct keys *keys)
{
    if (!keys->pending)
        return KEY_PENDING;
    keys->pending = false;
    return keys->state == KEYS_ESCAPE && !keys->pasting ? KEY_ESCAPE : KEY_OTHER;
}

void keys_reset(struct keys *keys)
{
    *keys = (struct keys){0};
}

int keys_from_name(const char *name)
{
    static const char *const prefixes[] = {"ctrl-", "ctrl+", "control-", "c-", "^"};

    for (size_t i = 0; i < ARRAY_LEN(prefixes); i++) {
        size_t length = strlen(prefixes[i]);

        if (strncasecmp(name, prefixes[i], length) != 0 || strlen(name) != length + 1)
            continue;
        int key = modified_key((unsigned char)name[length], CONTROL + 1);
        return key < ' ' ? key : -1;
    }
    return -1;
}
