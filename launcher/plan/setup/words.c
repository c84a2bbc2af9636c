/* SPDX-License-Identifier: MIT */
#include "plan/setup/words.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "host/places.h"
#include "policy/values.h"

enum {
    MAX_ANY_FOLDERS = 3,
};

static char *value_of(const char *name, const struct reference *others, size_t count, strings *used)
{
    const char *value = getenv(name);

    for (size_t i = 0; i < count; i++)
        if (string_equal(string_after(others[i].key, "env."), name))
            return words_expand(others[i].word, NULL, 0, used);
    if (string_equal(name, "HOME"))
        return xstrdup(places_home());
    /* A project can choose these, and only a path is of use here. */
    if (!value || *value != '/' || string_ends_with(name, "PWD") ||
        string_ends_with(name, "PROJECT_DIR"))
        return NULL;
    vec_push(used, xstrdup(name));
    return xstrdup(value);
}

/* As in /home/$USER/name. */
static char *with_user(const char *word)
{
    static const char *const spellings[] = {"/$USER/", "/${USER}/"};
    const char *user = getenv("USER");

    for (size_t i = 0; user && i < ARRAY_LEN(spellings); i++) {
        const char *at = strstr(word, spellings[i]);

        if (at)
            return xasprintf("%.*s/%s/%s", (int)(at - word), word, user, at + strlen(spellings[i]));
    }
    return xstrdup(word);
}

char *words_expand(const char *word, const struct reference *others, size_t count, strings *used)
{
    const char *opening = string_after(word, "{env:") ?: string_after(word, "${");
    const char *start = opening ?: string_after(word, "$");

    if (*word == '~') {
        const char *path = string_after(word + 1, getenv("USER") ?: "") ?: word + 1;

        if (!*path || *path == '/')
            return xasprintf("%s%s", places_home(), path);
    }
    if (!start)
        return with_user(word);
    autofree char *name = xstrndup(start, strspn(start, NAME_LETTERS));
    const char *rest = start + strlen(name);
    const char *otherwise = opening ? string_after(rest, ":-") : NULL;
    const char *end = opening ? strchr(rest, '}') : rest;
    autofree char *value = value_of(name, others, count, used);

    if (!end)
        return NULL;
    if (!value && otherwise) {
        autofree char *fallback = xstrndup(otherwise, (size_t)(end - otherwise));
        value = words_expand(fallback, others, count, used);
    }
    return value ? xasprintf("%s%s", value, end + (opening != NULL)) : NULL;
}

size_t words_fixed_length(const char *pattern)
{
    const char *star = strchr(pattern, '*');
    const char *slash = star ? memrchr(pattern, '/', (size_t)(star - pattern)) : NULL;

    return slash ? (size_t)(slash - pattern) : strlen(pattern);
}

void words_find_matches(const char *pattern, strings *found)
{
    const char *any = strstr(pattern, "/**/");

    for (int depth = 0; depth <= (any ? MAX_ANY_FOLDERS : 0); depth++) {
        autofree char *plain = any ? xasprintf("%.*s%.*s%s", (int)(any - pattern), pattern,
                                               2 * depth, "/*/*/*", any + strlen("/**"))
                                   : xstrdup(pattern);
        values_find_matches(plain, found);
    }
}

strings words_for_project(const char *list, const struct policy *policy)
{
    __attribute__((cleanup(strings_free))) strings words = {0};
    const char *folders[] = {policy->workspace, policy->folder};
    strings globs = {0};

    values_split_words(list, &words);
    vec_each (word, &words) {
        const char *mark = strstr(*word, "{}");

        if (!mark)
            vec_push(&globs, xstrdup(*word));
        for (size_t i = 0; mark && i < ARRAY_LEN(folders); i++) {
            struct text glob = {0};

            text_add_bytes(&glob, *word, (size_t)(mark - *word));
            for (const char *at = folders[i]; *at; at++)
                text_printf(&glob, "%s%c", strchr("*?[\\", *at) ? "\\" : "", *at);
            text_add(&glob, mark + strlen("{}"));
            vec_push(&globs, text_take(&glob));
        }
    }
    return globs;
}
