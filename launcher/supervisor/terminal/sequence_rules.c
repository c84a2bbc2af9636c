/* SPDX-License-Identifier: MIT */
/*
 * Strings (OSC, DCS and APC) are where terminals put their extensions, so only known ones pass, in
 * their usual spelling. CSI sequences carry only numbers, so they pass but for a few.
 */
#include "supervisor/terminal/sequence_rules.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

#define DIGITS "0123456789"
#define ALPHANUMERIC DIGITS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"

enum {
    MODE_ANSI = 2,            /* resetting it selects VT52, which has another grammar */
    MODE_TEKTRONIX = 38,      /* likewise */
    MODE_PASTE_EVENTS = 5522, /* the program would have to read the clipboard to get a paste */
    LARGEST_MODE = 32767,     /* a larger number may wrap around in the terminal */
};

static bool consists_of(const char *text, const char *letters)
{
    return text[strspn(text, letters)] == '\0';
}

/* Whether the first `length` bytes of `text` are one of the words, which end in "|". */
static bool is_among(const char *text, size_t length, const char *words)
{
    for (; *words; words += strcspn(words, "|") + 1)
        if (strcspn(words, "|") == length && strncmp(words, text, length) == 0)
            return true;
    return false;
}

static enum sequence_verdict pass_if(bool known, enum sequence_verdict otherwise)
{
    return known ? SEQUENCE_PASSES : otherwise;
}

static enum sequence_verdict judge_private_modes(const char *list)
{
    for (; *list; list += *list != '\0') {
        unsigned long mode = strtoul(list, NULL, 10);

        if (mode == MODE_ANSI || mode == MODE_TEKTRONIX || mode == MODE_PASTE_EVENTS ||
            mode > LARGEST_MODE)
            return SEQUENCE_IGNORED;
        list += strspn(list, DIGITS);
    }
    return SEQUENCE_PASSES;
}

static enum sequence_verdict judge_csi(const char *body)
{
    const char *numbers = body + (*body >= '<' && *body <= '?');
    const char *command = numbers + strspn(numbers, DIGITS ";:");
    const char *final = command + strspn(command, " !\"#$%&'()*+,-./");

    if (strlen(final) != 1)
        return SEQUENCE_IGNORED;
    switch (*final) {
    case 'h':
    case 'l':
        return *body == '?' ? judge_private_modes(numbers) : SEQUENCE_PASSES;
    case 't': /* Of the window's operations: reports of its size, and the stack of titles. */
        return pass_if(command != final ||
                           is_among(body, strcspn(body, ";t"), "14|15|16|18|19|22|23|"),
                       SEQUENCE_DRIVES_TERMINAL);
    case 'i': /* the printer, which is a command or a file */
        return SEQUENCE_TRANSFERS_FILE;
    case 'y': /* checksums, which read the screen */
    case '|': /* resizing, and reports of the screen's attributes */
    case ']': /* the Linux console's settings, and switching consoles */
        return SEQUENCE_DRIVES_TERMINAL;
    default:
        return SEQUENCE_PASSES;
    }
}

static enum sequence_verdict judge_clipboard(const char *text)
{
    const char *data = text + strspn(text, "cpqs01234567");

    return pass_if(*data == ';' && consists_of(data + 1, ALPHANUMERIC "+/=!"),
                   SEQUENCE_READS_CLIPBOARD);
}

/* iTerm2 saves a file in Downloads unless it is inline. */
static bool is_inline_image(const char *arguments)
{
    bool is_inline = false;

    while (*arguments && *arguments != ':') {
        size_t length = strcspn(arguments, ";:");

        if (is_among(arguments, length, "inline=1|"))
            is_inline = true;
        else if (!is_among(arguments, strcspn(arguments, "=;:"),
                           "|name|size|width|height|preserveAspectRatio|type|doNotMoveCursor|"))
            return false;
        arguments += length + (arguments[length] == ';');
    }
    return is_inline;
}

static enum sequence_verdict judge_iterm(const char *text)
{
    size_t name = strcspn(text, "=");

    if (is_among(text, name, "File|MultipartFile|"))
        return pass_if(text[name] && is_inline_image(text + name + 1), SEQUENCE_TRANSFERS_FILE);
    if (is_among(text, name, "RequestUpload|"))
        return SEQUENCE_TRANSFERS_FILE;
    if (is_among(text, name, "CurrentDir|RemoteHost|ShellIntegrationVersion|"))
        return SEQUENCE_IGNORED;
    return pass_if(is_among(text, name,
                            "FilePart|FileEnd|Copy|CursorShape|SetMark|ReportCellSize|"
                            "Capabilities|") &&
                       !strchr(text, ';'),
                   SEQUENCE_DRIVES_TERMINAL);
}

/* A number there is one of ConEmu's commands, of which 4 shows progress and 9 names a folder. */
static enum sequence_verdict judge_notification(const char *text)
{
    size_t digits = strspn(text, DIGITS);

    if (digits == 0 || (text[digits] && text[digits] != ';') || is_among(text, digits, "4|"))
        return SEQUENCE_PASSES;
    return is_among(text, digits, "9|") ? SEQUENCE_IGNORED : SEQUENCE_DRIVES_TERMINAL;
}

static enum sequence_verdict judge_osc(const char *body)
{
    static const char titles_and_colours[] = "0|1|2|4|5|10|11|12|13|14|17|19|21|104|105|110|111|"
                                             "112|113|114|117|119|30001|30101|";
    /* Links, the pointer, text size, notifications, prompt marks, and a program's status. */
    static const char others[] = "8|22|66|99|133|7501|21337|";
    size_t length = strcspn(body, ";");
    const char *text = body + length + (body[length] == ';');

    if (is_among(body, length, titles_and_colours) || is_among(body, length, others))
        return SEQUENCE_PASSES;
    if (is_among(body, length, "52|"))
        return judge_clipboard(text);
    if (is_among(body, length, "1337|"))
        return judge_iterm(text);
    if (is_among(body, length, "9|"))
        return judge_notification(text);
    if (is_among(body, length, "777|"))
        return pass_if(string_after(text, "notify;"), SEQUENCE_DRIVES_TERMINAL);
    if (is_among(body, length, "5522|"))
        return SEQUENCE_READS_CLIPBOARD;
    if (is_among(body, length, "5113|"))
        return SEQUENCE_TRANSFERS_FILE;
    /* These choose where the user's next shell starts, or what "run again" runs. */
    return is_among(body, length, "6|7|633|3008|") ? SEQUENCE_IGNORED : SEQUENCE_DRIVES_TERMINAL;
}

/* Some terminals repeat a query that they do not know, as if it were typed. */
static enum sequence_verdict judge_dcs(const char *body)
{
    const char *capabilities = string_after(body, "+q");
    const char *setting = string_after(body, "$q");

    if (capabilities)
        return pass_if(consists_of(capabilities, DIGITS "abcdefABCDEF;"), SEQUENCE_IGNORED);
    if (setting)
        return pass_if(is_among(setting, strlen(setting), "m|r|s| q|\"p|\"q|"), SEQUENCE_IGNORED);
    if (string_equal(body, "zz")) /* Vim's test of how unknown strings are treated */
        return SEQUENCE_IGNORED;
    /* A sixel image, or synchronized output. */
    return pass_if(body[strspn(body, DIGITS ";")] == 'q' ||
                       is_among(body, strlen(body), "=1s|=2s|"),
                   SEQUENCE_DRIVES_TERMINAL);
}

/* With any medium but t=d, kitty reads or deletes a file of the host's. */
static enum sequence_verdict judge_graphics(const char *keys)
{
    bool direct = true;
    bool is_query = false;

    while (*keys && *keys != ';') {
        size_t length = strcspn(keys, ",;");

        if (length < 3 || keys[1] != '=' || 2 + strspn(keys + 2, ALPHANUMERIC "-") != length)
            return SEQUENCE_DRIVES_TERMINAL;
        direct &= *keys != 't' || is_among(keys, length, "t=d|");
        is_query |= is_among(keys, length, "a=q|");
        keys += length + (keys[length] == ',');
    }
    return pass_if(direct, is_query ? SEQUENCE_IGNORED : SEQUENCE_TRANSFERS_FILE);
}

enum sequence_verdict sequence_judge(const char *body)
{
    switch (*body) {
    case '[':
        return judge_csi(body + 1);
    case ']':
        return judge_osc(body + 1);
    case 'P':
        return judge_dcs(body + 1);
    case '_':
        return body[1] == 'G' ? judge_graphics(body + 2) : SEQUENCE_DRIVES_TERMINAL;
    case '%': /* Outside UTF-8, a part of a character could be a control. */
        return pass_if(string_equal(body, "%G"), SEQUENCE_IGNORED);
    default: /* Character sets, line sizes, the cursor, the keypad, tabs and resets. */
        return pass_if(*body && strchr("()*+-./#6789<=>DEHMNO\\cgno", *body), SEQUENCE_IGNORED);
    }
}
