/* SPDX-License-Identifier: MIT */
/*
 * Decodes what a terminal sends: keys in the legacy, kitty and modifyOtherKeys encodings, and the
 * replies, pastes and mouse reports among them, none of which may pass for a key. Pure.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define KEY_CONTROL(character) ((character)&0x1f)

/* A key is the byte that the legacy encoding has for it, or one of these. */
enum {
    KEY_ESCAPE = 0x1b,
    KEY_UP = 0x100,
    KEY_DOWN,
    KEY_PAGE_UP,
    KEY_PAGE_DOWN,
    KEY_END,
    KEY_OTHER,   /* any other key, or pasted text */
    KEY_IGNORED, /* a release, a modifier on its own, or the mouse */
    KEY_REPLY,   /* all or part of the terminal's answer to a query */
    KEY_PENDING, /* the sequence goes on */

    KEYS_MAX_SEQUENCE = 64,
};

/* Zeroed at first. */
struct keys {
    char bytes[KEYS_MAX_SEQUENCE]; /* those that the last result stands for */
    size_t length;

    /* Private. */
    enum {
        KEYS_GROUND,
        KEYS_ESCAPE,
        KEYS_CSI,
        KEYS_LONG_CSI,
        KEYS_SS3,
        KEYS_STRING,
        KEYS_STRING_ESCAPE,
        KEYS_MOUSE,
    } state;
    bool pending;
    bool pasting;
    unsigned mouse_bytes;
};

/* Takes one byte. Every byte is in `keys->bytes` for exactly one result other than KEY_PENDING. */
int keys_take(struct keys *keys, char byte);
/*
 * No more has come for a while: gives up the pending bytes, which may be the Escape key. The rest
 * of a sequence that comes late is still not taken for keys. KEY_PENDING if there were none.
 */
int keys_flush(struct keys *keys);
/* Nothing has come for so long that no sequence or paste can still be under way. */
void keys_reset(struct keys *keys);

/* The control key that "ctrl-g", "Ctrl+G", "C-g" or "^G" names, or -1. */
int keys_from_name(const char *name);
