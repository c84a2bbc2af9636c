/* SPDX-License-Identifier: MIT */
#include "supervisor/terminal/type_ahead.h"

#include "base/text.h"
#include "supervisor/terminal/host_tty.h"

enum {
    MAX_ECHO = 8192,
};

static size_t unread;
static bool was_echoed;
static struct text echo; /* what the pty is about to echo a second time */
static size_t matched;

void type_ahead_begin(const struct termios *before)
{
    unread = before->c_lflag & ICANON ? host_tty_waiting() : 0;
    was_echoed = before->c_lflag & ECHO;
}

static void expect_echo(char key, const struct termios *modes)
{
    if (key == '\n')
        text_add(&echo, "\r\n");
    else if (key != '\t' && (unsigned char)key < ' ' && (modes->c_lflag & ECHOCTL))
        text_printf(&echo, "^%c", key + '@');
    else
        text_add_bytes(&echo, &key, 1);
}

void type_ahead_restore_keys(int master, char *bytes, size_t length)
{
    struct termios modes;

    if (unread == 0 || tcgetattr(master, &modes) < 0)
        return;
    for (size_t i = 0; i < length && unread > 0; i++, unread--) {
        if (bytes[i] == '\0') /* how a line discipline stores an end-of-file */
            bytes[i] = (char)modes.c_cc[VEOF];
        else if (was_echoed && (modes.c_lflag & ECHO) && echo.length < MAX_ECHO)
            expect_echo(bytes[i], &modes);
    }
}

size_t type_ahead_second_echo(const char *bytes, size_t length)
{
    size_t count = 0;

    for (; matched < echo.length && count < length && bytes[count] == echo.data[matched]; count++)
        matched++;
    if (matched == echo.length || count < length) {
        text_clear(&echo);
        matched = 0;
    }
    return count;
}
