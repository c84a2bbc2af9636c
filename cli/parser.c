/* SPDX-License-Identifier: MIT */
#include "cli/parser.h"

#include <string.h>

#include "base/text.h"

const struct parameter *parser_find_flag(const struct subcommand *command, const char *word)
{
    for (const struct parameter *parameter = command->parameters; parameter->help; parameter++) {
        const char *rest = parameter->flag ? string_after(word, parameter->flag) : NULL;

        if (string_equal(word, parameter->short_flag) ||
            (rest && (!*rest || (*rest == '=' && parameter->value))))
            return parameter;
    }
    return NULL;
}

static bool takes_the_rest(const struct parameter *parameter)
{
    return parameter->kind == PARAMETER_REST || parameter->kind == PARAMETER_RUN_OPTIONS;
}

const struct parameter *parser_find_operand(const struct subcommand *command, size_t index)
{
    for (const struct parameter *parameter = command->parameters; parameter->help; parameter++)
        if (!parameter->flag && (takes_the_rest(parameter) || index-- == 0))
            return parameter;
    return NULL;
}

char *parser_spelling(const struct parameter *parameter)
{
    return xasprintf("%s%s%s", parameter->flag ?: "", parameter->kind == PARAMETER_VALUE ? " " : "",
                     parameter->value ?: "");
}

char *parser_usage(const struct subcommand *command)
{
    struct text usage = {0};

    text_printf(&usage, "agentjail %s", command->name);
    for (const struct parameter *parameter = command->parameters; parameter->help; parameter++) {
        autofree char *spelling = parser_spelling(parameter);
        bool bare = parameter->kind == PARAMETER_REQUIRED || takes_the_rest(parameter);

        text_printf(&usage, bare ? " %s" : " [%s]", spelling);
    }
    return text_take(&usage);
}

static bool refuse(const struct subcommand *command, struct error what, struct error *error)
{
    autofree char *usage = parser_usage(command);

    return error_set_with_fix(error, what, "%s", usage);
}

static bool refuse_missing(const struct subcommand *command, const struct parameter *parameter,
                           struct error *error)
{
    autofree char *noun = xstrdup(parameter->value);

    string_lower(noun);
    return refuse(command,
                  error_of("%s needs a %s", parameter->flag ?: command->name,
                           string_equal(noun, "dir") ? "folder" : noun),
                  error);
}

static void *field_of(struct args *args, const struct parameter *parameter)
{
    return (char *)args + parameter->field;
}

/* Moves `words` on if the value is the next word. False if the value is missing or empty. */
static bool take_flag(const struct parameter *flag, char ***words, struct args *args)
{
    const char *value = strchr(**words, '=');

    if (flag->kind == PARAMETER_SWITCH) {
        *(bool *)field_of(args, flag) = true;
        return true;
    }
    if (value)
        value++;
    else if ((*words)[1] && !string_after((*words)[1], "--"))
        value = *++*words;
    *(const char **)field_of(args, flag) = value;
    return value && *value;
}

bool parser_parse(const struct subcommand *command, char **words, struct args *args,
                  struct error *error)
{
    const struct parameter *operand;
    bool in_flags = true;
    size_t operands = 0;

    for (; *words; words++) {
        const struct parameter *flag = in_flags ? parser_find_flag(command, *words) : NULL;
        bool is_dashed = in_flags && **words == '-' && (*words)[1];
        bool ends_flags = in_flags && string_equal(*words, "--");

        /* What follows "--" goes to the parameter that takes the rest, if there is one. */
        if (ends_flags && parser_find_operand(command, SIZE_MAX))
            operands = SIZE_MAX;
        in_flags &= !ends_flags;
        operand = parser_find_operand(command, operands);
        if (flag) {
            if (!take_flag(flag, &words, args))
                return refuse_missing(command, flag, error);
        } else if (operand && operand->kind == PARAMETER_RUN_OPTIONS) {
            vec_push(&args->rest, *words);
        } else if (ends_flags) {
            continue;
        } else if (is_dashed || !operand) {
            return refuse(command, error_of("%s does not take \"%s\"", command->name, *words),
                          error);
        } else if (operand->kind == PARAMETER_REST) {
            vec_push(&args->rest, *words);
        } else {
            *(const char **)field_of(args, operand) = *words;
            operands++;
        }
    }
    for (operand = command->parameters; operand->help; operand++)
        if (operand->kind == PARAMETER_REQUIRED && !*(*(char **)field_of(args, operand) ?: ""))
            return refuse_missing(command, operand, error);
    vec_push(&args->rest, NULL);
    args->rest.count--;
    return true;
}
