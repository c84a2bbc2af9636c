/* SPDX-License-Identifier: MIT */
#include "policy/difference.h"

#include <string.h>

#include "base/text.h"
#include "policy/values.h"

static differences recorded;
static bool announced;

static void report_difference(const struct difference *difference)
{
    if (difference->level != DIFFERENCE_LISTED)
        report_with_fix(error_of("%s", difference->what), "%s", difference->fix);
}

void difference_add(enum difference_level level, const char *subject, struct error what,
                    const char *fix, ...)
{
    struct text advice = {0};
    va_list args;

    vec_each (known, &recorded)
        if (known->level >= level && string_equal(known->what, what.what))
            return;
    va_start(args, fix);
    text_vprintf(&advice, fix, args);
    va_end(args);
    vec_push(&recorded,
             (struct difference){level, xstrdup(subject), xstrdup(what.what), text_take(&advice)});
    if (announced)
        report_difference(&recorded.items[recorded.count - 1]);
}

const differences *difference_list(void)
{
    return &recorded;
}

void difference_announce(void)
{
    bool stops = false;

    announced = true;
    vec_each (difference, &recorded) {
        report_difference(difference);
        stops |= difference->level == DIFFERENCE_STOPS;
    }
    if (stops)
        die_quietly();
}

bool difference_check_line(struct policy *policy, const struct line *line, struct error *error)
{
    __attribute__((cleanup(strings_free))) strings words = {0};

    (void)policy;
    values_split_words(line->value, &words);
    vec_each (word, &words) {
        bool is_path = strchr(*word, '/') && line->option->detail == DIFFERENCE_LINE_LISTS;

        if (line->option->detail != DIFFERENCE_LINE_NAMED && !is_path &&
            (*word)[strspn(*word, NAME_LETTERS "*?[]!-")])
            return error_set(error, "expected %s, not \"%.200s\"", line->option->argument, *word);
    }
    return true;
}
