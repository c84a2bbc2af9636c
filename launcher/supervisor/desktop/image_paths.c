/* SPDX-License-Identifier: MIT */
#include "supervisor/desktop/image_paths.h"

#include <string.h>

#include "base/path_text.h"
#include "base/urlpath.h"

#define SPACE " \t\r\n"

static bool has_image_extension(const char *path)
{
    static const char *const extensions[] = {".png", ".jpg", ".jpeg", ".gif", ".webp", ".bmp"};
    const char *dot = strrchr(path, '.');

    for (size_t i = 0; dot && i < ARRAY_LEN(extensions); i++)
        if (strcasecmp(dot, extensions[i]) == 0)
            return true;
    return false;
}

static char *path_of(const char *word, const char *home)
{
    const char *url = string_after(word, "file://localhost") ?: string_after(word, "file://");
    const char *in_home = string_after(word, "~/");
    autofree char *path = in_home ? path_join(home, in_home) : xstrdup(url ?: word);

    if ((url && !urlpath_decode(path)) || *path != '/' || !has_image_extension(path))
        return NULL;
    for (const char *at = path; *at; at++)
        if ((unsigned char)*at < ' ')
            return NULL;
    return take_memory(&path);
}

/* Reads one word, with its quotes and backslashes undone. Returns what follows it, or NULL if a
 * quote is left open. */
static const char *read_word(const char *text, struct text *word)
{
    char quote = '\0';

    for (; *text && (quote || !strchr(SPACE, *text)); text++) {
        if (*text == quote)
            quote = '\0';
        else if (!quote && (*text == '\'' || *text == '"'))
            quote = *text;
        else if (*text == '\\' && quote != '\'' && text[1])
            text_add_bytes(word, ++text, 1);
        else
            text_add_bytes(word, text, 1);
    }
    return quote ? NULL : text + strspn(text, SPACE);
}

strings image_paths_in(const char *text, const char *home)
{
    autofree char *copy = xstrdup(text);
    const char *whole = string_trim(copy);
    strings paths = {0};
    char *path = NULL;

    for (const char *rest = whole; *rest;) {
        autotext struct text word = {0};

        rest = read_word(rest, &word);
        path = rest && paths.count < IMAGE_PATHS_MAX ? path_of(text_string(&word), home) : NULL;
        if (!path)
            break;
        vec_push(&paths, path);
    }
    if (path)
        return paths;
    strings_free(&paths);
    paths = (strings){0};
    path = path_of(whole, home);
    if (path)
        vec_push(&paths, path);
    return paths;
}

static bool has_at(const char *bytes, size_t length, size_t offset, const char *magic)
{
    return length >= offset + strlen(magic) && memcmp(bytes + offset, magic, strlen(magic)) == 0;
}

bool image_paths_is_png(const char *bytes, size_t length)
{
    return has_at(bytes, length, 0, "\x89PNG\r\n\x1a\n");
}

bool image_paths_is_image(const char *bytes, size_t length)
{
    return image_paths_is_png(bytes, length) || has_at(bytes, length, 0, "\xff\xd8\xff") ||
           has_at(bytes, length, 0, "GIF8") || has_at(bytes, length, 0, "BM") ||
           (has_at(bytes, length, 0, "RIFF") && has_at(bytes, length, 8, "WEBP"));
}
