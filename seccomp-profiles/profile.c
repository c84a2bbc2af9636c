/* SPDX-License-Identifier: MIT */
#include "seccomp-profiles/profile.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/report.h"
#include "base/text.h"

enum {
    MAX_INCLUDE_DEPTH = 8,
};

struct constant {
    char *name;
    uint32_t value;
};

struct parser {
    struct profile *profile;
    VEC(struct constant) constants;
    unsigned depth;
    const char *path;
    unsigned line;
    char *rest; /* of the line */
};

static void read_file(struct parser *parser, const char *path);

static _Noreturn void reject(const struct parser *parser, const char *problem, const char *word)
{
    die("%s:%u: %s \"%s\"", parser->path, parser->line, problem, word);
}

/* An empty string at the end of the line. */
static char *next_word(struct parser *parser)
{
    char *word = parser->rest + strspn(parser->rest, " \t\r");

    parser->rest = word + strcspn(word, " \t\r");
    if (*parser->rest)
        *parser->rest++ = '\0';
    return word;
}

static const struct constant *find_constant(const struct parser *parser, const char *name)
{
    vec_each (constant, &parser->constants)
        if (string_equal(constant->name, name))
            return constant;
    return NULL;
}

static uint32_t parse_value(const struct parser *parser, const char *word)
{
    const struct constant *constant = find_constant(parser, word);
    char *end;

    if (constant)
        return constant->value;
    unsigned long long value = strtoull(word, &end, 0);
    if (end == word || *end || value > UINT32_MAX)
        reject(parser, "expected a defined name or a 32-bit number, not", word);
    return (uint32_t)value;
}

static uint32_t parse_action(const struct parser *parser, const char *word)
{
    static const struct {
        const char *name;
        uint32_t action;
    } actions[] = {
        {"allow", SCMP_ACT_ALLOW},          {"kill", SCMP_ACT_KILL_PROCESS},
        {"EPERM", SCMP_ACT_ERRNO(EPERM)},   {"EINVAL", SCMP_ACT_ERRNO(EINVAL)},
        {"ENOSYS", SCMP_ACT_ERRNO(ENOSYS)}, {"EAFNOSUPPORT", SCMP_ACT_ERRNO(EAFNOSUPPORT)},
    };

    for (size_t i = 0; i < ARRAY_LEN(actions); i++)
        if (string_equal(word, actions[i].name))
            return actions[i].action;
    reject(parser, "unknown action", word);
}

/* NULL for a call that only other architectures have. */
static struct profile_call *parse_call(const struct parser *parser, const char *name)
{
    const struct constant *constant = find_constant(parser, name);
    int64_t number = seccomp_syscall_resolve_name_arch(parser->profile->architecture, name);

    if (number < 0 && constant)
        number = constant->value;
    if (number == __NR_SCMP_ERROR || number >= PROFILE_CALLS)
        reject(parser, "unknown system call", name);
    return number < 0 ? NULL : &parser->profile->calls[number];
}

typedef VEC(struct exception) exceptions;

/* Narrows each of `cases` by one test. A test with several values multiplies them. */
static void parse_test(struct parser *parser, exceptions *cases)
{
    char *mask_name = next_word(parser);
    const char *argument = strsep(&mask_name, "&");
    const char *digit = string_after(argument, "arg");
    const char *relation = next_word(parser);
    bool bits = string_equal(relation, "has") && !mask_name;
    uint32_t mask = mask_name ? parse_value(parser, mask_name) : UINT32_MAX;
    exceptions narrowed = {0};
    uint64_t index;

    if (!digit || !string_to_number(digit, PROFILE_ARGUMENTS - 1, &index))
        reject(parser, "expected arg0 to arg5, not", argument);
    if (!bits && !string_equal(relation, "is"))
        reject(parser, "unknown test", relation);

    for (char *values = next_word(parser); values;) {
        uint32_t value = parse_value(parser, strsep(&values, ","));

        vec_each (known, cases) {
            struct exception next = *known;

            if (next.count == PROFILE_ARGUMENTS)
                reject(parser, "too many tests at", argument);
            next.tests[next.count++] =
                SCMP_CMP64((unsigned)index, SCMP_CMP_MASKED_EQ, bits ? value : mask, value);
            vec_push(&narrowed, next);
        }
    }
    free(cases->items);
    *cases = narrowed;
}

static exceptions parse_condition(struct parser *parser)
{
    exceptions cases = {0};
    const char *word;

    vec_push(&cases, (struct exception){.count = 0});
    do
        parse_test(parser, &cases);
    while (string_equal(word = next_word(parser), "and"));
    if (*word)
        reject(parser, "expected \"and\", not", word);
    return cases;
}

static void parse_rule(struct parser *parser, const char *action_name)
{
    uint32_t action = parse_action(parser, action_name);
    VEC(const char *) names = {0};
    const char *word;

    while (*(word = next_word(parser)) && !string_equal(word, "if"))
        vec_push(&names, word);
    if (names.count == 0)
        reject(parser, "expected a system call after", action_name);
    exceptions cases = *word ? parse_condition(parser) : (exceptions){0};

    vec_each (name, &names) {
        struct profile_call *call = parse_call(parser, *name);

        if (!call)
            continue;
        if (cases.count == 0) {
            free(call->exceptions.items);
            *call = (struct profile_call){.has_action = true, .action = action};
        }
        string_copy(call->name, sizeof(call->name), *name);
        /* libseccomp does not say which of two overlapping rules wins. */
        if (call->exceptions.count > 0 && call->exception_action != action)
            reject(parser, "exceptions with different actions for", *name);
        call->exception_action = action;
        vec_each (exception, &cases)
            vec_push(&call->exceptions, *exception);
    }
    free(names.items);
    free(cases.items);
}

static void parse_include(struct parser *parser)
{
    const char *name = next_word(parser);
    const char *slash = strrchr(parser->path, '/');
    int folder = slash ? (int)(slash + 1 - parser->path) : 0;
    autofree char *path = xasprintf("%.*s%s", folder, parser->path, name);
    struct parser inner = *parser;

    if (++inner.depth > MAX_INCLUDE_DEPTH)
        reject(parser, "includes nest too deeply at", name);
    read_file(&inner, path);
    parser->constants = inner.constants;
}

static void parse_statement(struct parser *parser)
{
    const char *word = next_word(parser);

    if (string_equal(word, "include")) {
        parse_include(parser);
    } else if (string_equal(word, "define")) {
        const char *name = next_word(parser);
        uint32_t value = parse_value(parser, next_word(parser));

        if (find_constant(parser, name))
            reject(parser, "second definition of", name);
        vec_push(&parser->constants, (struct constant){xstrdup(name), value});
    } else if (string_equal(word, "otherwise")) {
        parser->profile->otherwise = parse_action(parser, next_word(parser));
    } else if (*word) {
        parse_rule(parser, word);
    }
    if (*(word = next_word(parser)))
        reject(parser, "unexpected", word);
}

static void read_file(struct parser *parser, const char *path)
{
    FILE *file = fopen(path, "re");
    autofree char *line = NULL;
    size_t size = 0;

    if (!file)
        die_errno("cannot open %s", path);
    parser->path = path;
    for (parser->line = 1; getline(&line, &size, file) >= 0; parser->line++) {
        line[strcspn(line, "#\n")] = '\0';
        parser->rest = line;
        parse_statement(parser);
    }
    if (ferror(file))
        die_errno("cannot read %s", path);
    fclose(file);
}

void profile_read(struct profile *profile, const char *path)
{
    struct parser parser = {.profile = profile};

    profile->otherwise = SCMP_ACT_KILL_PROCESS;
    read_file(&parser, path);
    vec_each (constant, &parser.constants)
        free(constant->name);
    free(parser.constants.items);
}
