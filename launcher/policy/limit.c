/* SPDX-License-Identifier: MIT */
#include "policy/limit.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "base/duration.h"
#include "base/text.h"

#define MEBIBYTE (1ULL << 20)

enum {
    MAX_DECIMALS = 6,
};

static const struct scale {
    uint64_t plain; /* what a number with no unit is multiplied by */
    bool is_size;
    uint64_t least;
    uint64_t most;
    const char *expected;
} scales[LIMIT_KINDS] = {
    [LIMIT_PIDS] = {1, false, 1, 1 << 22, "a whole number from 1 to 4194304"},
    [LIMIT_MEMORY] = {1, true, 4 * MEBIBYTE, 1ULL << 50, "a size such as 512M or 2G, from 4M up"},
    [LIMIT_CPUS] = {1000, false, 10, 8192000, "a number such as 2 or 1.5, from 0.01 to 8192"},
    [LIMIT_TMP_SIZE] = {1, true, MEBIBYTE, 1ULL << 50, "a size such as 512M or 2G, from 1M up"},
};

struct decimal {
    uint64_t whole;
    uint64_t fraction; /* in parts of `parts` */
    uint64_t parts;
};

static bool take_decimal(const char **at, struct decimal *number)
{
    size_t digits = 0;

    *number = (struct decimal){.parts = 1};
    for (; isdigit((unsigned char)**at); ++*at, digits++)
        if (__builtin_mul_overflow(number->whole, 10, &number->whole) ||
            __builtin_add_overflow(number->whole, **at - '0', &number->whole))
            return false;
    if (**at != '.')
        return digits > 0;
    for (int place = 0; isdigit((unsigned char)*++*at); place++, digits++) {
        if (place < MAX_DECIMALS) {
            number->fraction = number->fraction * 10 + (uint64_t)(**at - '0');
            number->parts *= 10;
        }
    }
    return digits > 0;
}

/* G, GB, Gi and GiB all mean 2^30, as in Docker. Zero if `unit` is no such thing. */
static uint64_t unit_size(const char *unit)
{
    static const char *const endings[] = {"", "b", "i", "ib"};
    static const char prefixes[] = "kmgt";
    const char *prefix = strchr(prefixes, tolower((unsigned char)*unit));

    for (size_t i = 0; prefix && i < ARRAY_LEN(endings); i++)
        if (strcasecmp(unit + 1, endings[i]) == 0)
            return 1ULL << (10 * (prefix - prefixes + 1));
    return strcasecmp(unit, "b") == 0;
}

static bool parse_amount(const struct scale *scale, const char *text, uint64_t *amount)
{
    struct decimal number;

    if (!take_decimal(&text, &number))
        return false;
    text += strspn(text, " \t");
    uint64_t factor = !*text ? scale->plain : scale->is_size ? unit_size(text) : 0;
    if (!factor || number.whole > scale->most / factor || (factor == 1 && number.fraction))
        return false;
    uint64_t total = number.whole * factor + number.fraction * factor / number.parts;
    if (total < scale->least || total > scale->most)
        return false;
    *amount = total;
    return true;
}

bool limit_parse(enum limit_kind kind, const char *name, const char *text, uint64_t *amount,
                 struct error *error)
{
    autofree char *copy = xstrdup(text);
    const char *trimmed = string_trim(copy);
    struct error cause;

    if (strcasecmp(trimmed, "none") == 0) {
        *amount = 0;
        return true;
    }
    if (kind == LIMIT_TIMEOUT)
        return duration_parse(trimmed, amount, &cause) ||
               error_set_because(error, &cause, "%s", name);
    return parse_amount(&scales[kind], trimmed, amount) ||
           error_set(error, "%s takes %s, or none; not \"%.40s\"", name, scales[kind].expected,
                     text);
}
