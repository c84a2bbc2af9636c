/* SPDX-License-Identifier: MIT */
#include "base/duration.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define BLANKS " \t"
#define DAY_MS 86400000.0

/* In milliseconds; 0 if there is no such unit. */
static double unit_of(const char *word, size_t length)
{
    static const struct {
        const char *names[5];
        double milliseconds;
    } units[] = {
        {{"ms", "msec", "millisecond", "milliseconds"}, 1},
        {{"s", "sec", "secs", "second", "seconds"}, 1000},
        {{"m", "min", "mins", "minute", "minutes"}, 60000},
        {{"h", "hr", "hrs", "hour", "hours"}, 3600000},
        {{"d", "day", "days"}, DAY_MS},
    };

    for (size_t i = 0; i < ARRAY_LEN(units); i++)
        for (size_t j = 0; j < ARRAY_LEN(units[i].names) && units[i].names[j]; j++)
            if (strlen(units[i].names[j]) == length &&
                strncasecmp(units[i].names[j], word, length) == 0)
                return units[i].milliseconds;
    return 0;
}

bool duration_parse(const char *text, uint64_t *milliseconds, struct error *error)
{
    const char *at = text + strspn(text, BLANKS);
    double total = 0;

    do {
        autofree char *digits = xstrndup(at, strspn(at, "0123456789."));
        char *end;
        double number = strtod(digits, &end);
        bool is_first = at == text + strspn(text, BLANKS);
        size_t letters = 0;

        at += strlen(digits);
        at += strspn(at, BLANKS);
        while (isalpha((unsigned char)at[letters]))
            letters++;
        double unit = is_first && !*at ? 1000 : unit_of(at, letters);
        if (!*digits || *end || unit == 0)
            return error_set(error, "\"%.40s\" is not a duration, such as 90s, 15m or 2h", text);
        total += number * unit;
        at += letters + strspn(at + letters, BLANKS);
    } while (*at);
    if (total < 1 || total > 3660 * DAY_MS)
        return error_set(error, "a duration must be from 1ms to ten years, not \"%.40s\"", text);
    *milliseconds = (uint64_t)(total + 0.5);
    return true;
}
