#include "policy/difference.h"

#include "base/text.h"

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
