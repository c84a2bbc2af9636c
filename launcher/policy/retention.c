#include "policy/retention.h"

#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "policy/options.h"

enum {
    MOST_DAYS = 36500,
};

static bool parse(const char *value, unsigned *days)
{
    static const char *const units[] = {"", "d", "day", "days"};
    autofree char *digits = xstrndup(value, strspn(value, "0123456789"));
    const char *unit = value + strspn(value, "0123456789 \t");
    uint64_t number;

    *days = RETENTION_FOREVER;
    if (strcasecmp(value, "forever") == 0)
        return true;
    if (value + strlen(digits) + strspn(value + strlen(digits), " \t") != unit ||
        !string_to_number(digits, MOST_DAYS, &number) || number == 0)
        return false;
    *days = (unsigned)number;
    for (size_t i = 0; i < ARRAY_LEN(units); i++)
        if (strcasecmp(unit, units[i]) == 0)
            return true;
    return false;
}

bool retention_check(struct policy *policy, const struct line *line, struct error *error)
{
    unsigned days;

    (void)policy;
    if (line->layer != LAYER_SYSTEM && line->layer != LAYER_USER)
        return error_set_with_fix(
            error,
            error_of("keep-logs governs the logs of every project, so no single run can set it"),
            "put it in ~/.config/agentjail/agentjail.conf");
    return parse(line->value, &days) ||
           error_set(error, "keep-logs takes 1 to %d days, as in 90d, or forever; not \"%s\"",
                     MOST_DAYS, line->value);
}

unsigned retention_days(const struct policy *policy)
{
    unsigned days = RETENTION_DEFAULT_DAYS;

    vec_each (line, &policy->lines)
        if (line->option->apply == retention_check)
            parse(line->value, &days);
    return days;
}
