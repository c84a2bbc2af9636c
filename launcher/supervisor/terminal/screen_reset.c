/* SPDX-License-Identifier: MIT */
/*
 * Nearly every reset is harmless when its mode is already off, so it is always sent. Two are not:
 * leaving the alternate screen moves the cursor, and resetting the colours drops a theme that the
 * user's shell has set. Those are sent only if the output had the usual spelling of the change.
 */
#include "supervisor/terminal/screen_reset.h"

#include <string.h>

#define ESC "\033"
#define CSI ESC "["
#define OSC ESC "]"
#define ST ESC "\\"
#define DELETE_IMAGES ESC "_Ga=d,q=2"

/* clang-format off */
static const char interrupt[] =
    "\030" ST                           /* an unfinished sequence or string */
    ESC "<" CSI "4i";                   /* VT52 mode and printer mode */
/* Each of the two screens has its own stack for kitty's keyboard protocol. */
static const char keyboard_stack[] = CSI "<99u";
static const char modes[] =
    CSI "?1047l"                        /* the alternate screen, with the cursor left alone */
    CSI "?9;1000;1002;1003;1005;1006;1015;1016l" /* mouse reports */
    CSI "?1004;2004;2031;2048l"         /* focus, paste, colour scheme and size reports */
    CSI "?1l" ESC ">" CSI ">4m"         /* cursor keys, the keypad and xterm's modified keys */
    CSI "?5l";                          /* reverse video */
static const char colours[] = OSC "104" ST OSC "110" ST OSC "111" ST;
static const char attributes[] =
    CSI "?2026l"                        /* synchronized output, which freezes the screen */
    ESC "7" CSI "?69l" CSI "r" ESC "8"  /* margins, whose reset moves the cursor */
    CSI "4l" CSI "?7h" CSI "?25h"       /* insertion, wrapping and a visible cursor */
    "\017" ESC "(B"                     /* the character set */
    CSI "0m";
/* clang-format on */

/* `suffix` has eight bytes at most. */
static bool ends_with(uint64_t bytes, const char *suffix)
{
    for (size_t i = strlen(suffix); i-- > 0; bytes >>= 8)
        if ((char)bytes != suffix[i])
            return false;
    return true;
}

static void note_boundary(struct screen_state *screen, unsigned char byte)
{
    if (byte >= 0xc0)
        screen->continuations = 1 + (byte >= 0xe0) + (byte >= 0xf0);
    else
        screen->continuations =
            byte >= 0x80 && screen->continuations ? screen->continuations - 1 : 0;
    if (byte == *ESC)
        screen->within = SCREEN_ESCAPE;
    else if (screen->within == SCREEN_ESCAPE && byte >= '0')
        screen->within = byte == '['              ? SCREEN_CONTROL
                         : strchr("]PX^_k", byte) ? SCREEN_STRING
                                                  : SCREEN_TEXT;
    else if (screen->within == SCREEN_CONTROL ? byte >= '@' : byte == '\a' || byte == '\030')
        screen->within = SCREEN_TEXT;
}

void screen_note(struct screen_state *screen, const char *bytes, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        unsigned char byte = (unsigned char)bytes[i];
        uint64_t before = screen->last_bytes;

        screen->last_bytes = before << 8 | byte;
        note_boundary(screen, byte);
        screen->line_open = byte != '\n';
        screen->escaped |= byte == *ESC;
        screen->unseen |= byte == '\016' || byte >= 0x80; /* shift out; perhaps a C1 control */
        if (ends_with(before, CSI "?1049"))
            screen->alternate = byte == 'h';
        if (byte == 'G' && ends_with(before, ESC ESC "_"))
            screen->has_images_around_tmux = true;
        else if (byte == 'G' && ends_with(before, ESC "_"))
            screen->has_images = true;
        /* With a question mark, a program only asks for the colour. */
        screen->recoloured |=
            byte != '?' && (ends_with(before, OSC "10;") || ends_with(before, OSC "11;") ||
                            ends_with(before, OSC "4;"));
    }
}

bool screen_is_between(const struct screen_state *screen)
{
    return screen->within == SCREEN_TEXT && screen->continuations == 0;
}

/* Saving the cursor also saves the style, the character set and the origin mode. */
void screen_enter_panel(struct screen_state *screen, struct text *out)
{
    text_add(out, interrupt);
    text_add(out, screen->alternate ? ESC "7" : CSI "?1049h");
    text_add(out, CSI "?2026l" CSI "?6l" CSI "?69l"
                      "\017" ESC "(B" CSI "0m");
    /* An image could cover the question with another, and tmux does not know of those around it. */
    if (screen->has_images)
        text_add(out, DELETE_IMAGES ST);
    if (screen->has_images_around_tmux)
        text_add(out, ESC "Ptmux;" ESC DELETE_IMAGES ESC ST ST);
    screen->within = SCREEN_TEXT;
    screen->continuations = 0;
}

void screen_leave_panel(const struct screen_state *screen, struct text *out)
{
    text_add(out, CSI "H" CSI "2J");
    text_add(out, screen->alternate ? ESC "8" : CSI "?1049l");
}

void screen_reset(struct screen_state *screen, struct text *out)
{
    if (!screen->escaped && !screen->unseen)
        return;
    text_add(out, interrupt);
    if (screen->alternate)
        text_printf(out, "%s" CSI "?1049l", keyboard_stack);
    /* A pager that shows the box's output may be using these itself. */
    if (screen->escaped)
        text_printf(out, "%s%s", modes, keyboard_stack);
    if (screen->recoloured)
        text_add(out, colours);
    text_add(out, attributes);
    *screen = (struct screen_state){.line_open = screen->line_open};
}
