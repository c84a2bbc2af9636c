/* SPDX-License-Identifier: MIT */
#include "base/netrc.h"

#include <string.h>

#define BLANKS " \t\r\n"

/* Ends the next word in place, without its quotes. NULL at the end. */
static char *netrc_word(char **rest)
{
    char *word = *rest + strspn(*rest, BLANKS);
    bool quoted = *word == '"';
    char *at = word + quoted;
    char *kept = word;

    if (!*word)
        return NULL;
    for (; *at && (quoted ? *at != '"' : !strchr(BLANKS, *at)); at++) {
        at += quoted && *at == '\\' && at[1];
        *kept++ = *at;
    }
    *rest = at + (*at != '\0');
    *kept = '\0';
    return word;
}

/* A value may start with "#", but a keyword may not. */
static char *netrc_keyword(char **rest)
{
    while (*(*rest += strspn(*rest, BLANKS)) == '#')
        *rest += strcspn(*rest, "\n");
    return netrc_word(rest);
}

static char *after_empty_line(char *text)
{
    while (*(text += strcspn(text, "\n")) && text[1 + strspn(text + 1, "\r")] != '\n')
        text++;
    return text;
}

void netrc_parse(char *text, settings *list)
{
    const char *machine = NULL;

    for (const char *word; (word = netrc_keyword(&text));) {
        if (string_equal(word, "default")) {
            machine = "*";
        } else if (string_equal(word, "macdef")) {
            text = after_empty_line(text);
        } else if (string_equal(word, "machine")) {
            machine = netrc_word(&text);
        } else if (string_equal(word, "login") || string_equal(word, "password") ||
                   string_equal(word, "account")) {
            const char *value = netrc_word(&text);
            autofree char *key = xasprintf("%.*s %s", SETTINGS_MAX_KEY, machine ?: "", word);
            if (machine && value)
                settings_add(list, key, value);
        }
    }
}
