/* SPDX-License-Identifier: MIT */
#include "tests/fuzz/fuzz.h"

#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void fuzz_fail(const char *condition, const char *file, int line)
{
    fprintf(stderr, "%s:%d: required: %s\n", file, line, condition);
    abort();
}

/* Whatever a target makes of its input, it reaches no socket. */
int __wrap_connect(void)
{
    fuzz_fail("no call of connect()", __FILE__, __LINE__);
}

int __wrap_getaddrinfo(void)
{
    fuzz_fail("no call of getaddrinfo()", __FILE__, __LINE__);
}

char *fuzz_take_string(struct reader *input, char end)
{
    const uint8_t *found = input->left > 0 ? memchr(input->at, end, input->left) : NULL;
    size_t length = found ? (size_t)(found - input->at) : input->left;
    char *string = xstrndup(length > 0 ? (const char *)input->at : "", length);

    reader_take(input, length + (found != NULL));
    return string;
}

bool fuzz_is_printable(const char *string)
{
    while (*string >= ' ' && *string <= '~')
        string++;
    return !*string;
}

void fuzz_require_log_line(const char *bytes, size_t length)
{
    json_t *line = json_loadb(bytes, length, JSON_REJECT_DUPLICATES, NULL);

    require(json_is_object(line) && bytes[length - 1] == '\n');
    for (size_t i = 0; i + 1 < length; i++)
        require((unsigned char)bytes[i] >= ' ');
    json_decref(line);
}

void fuzz_add_rules(struct ruleset *set, enum rule_effect effect, const char *list)
{
    strings texts = {0};
    struct error error;

    require(rule_split(list, &texts, &error));
    vec_each (text, &texts) {
        struct rule *rule = rule_parse(*text, effect, &error);

        require(rule && ruleset_add(set, rule, &error));
        rule->origin = "command line";
    }
    strings_free(&texts);
}
