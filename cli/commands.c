#include "cli/commands.h"

#include <string.h>

#include "base/text.h"

/* clang-format off */
#define FIELD(name) offsetof(struct args, name)
#define SWITCH(field, flag, help) {PARAMETER_SWITCH, FIELD(field), flag, NULL, help, NULL}
#define VALUE(field, flag, value, help) {PARAMETER_VALUE, FIELD(field), flag, value, help, NULL}
#define OPERAND(kind, field, value, help) {PARAMETER_##kind, FIELD(field), NULL, value, help, NULL}
#define TAKES(...) (const struct parameter[]){__VA_ARGS__, {0}}

#define JSON SWITCH(json, "--json", "print JSON")
#define RUN OPERAND(OPTIONAL, run, "RUN", "an id or its start; default: the workspace's newest")
#define RULE OPERAND(REQUIRED, rule, "RULE", "a rule, or several joined with commas")
#define WORKSPACE VALUE(workspace, "--workspace", "DIR", "the project; default: the current one")

const struct subcommand subcommands[] = {
    {"explain", command_explain, "show what such a run could reach and change", TAKES(
        JSON,
        OPERAND(RUN_OPTIONS, rest, "[OPTION]... [-- COMMAND]", "as for a run"))},
    {"doctor", command_doctor, "check what this machine can enforce", TAKES(JSON)},
    {"trust", command_trust, "approve .agentjail.conf and agents' sandbox settings", TAKES(
        SWITCH(revoke, "--revoke", "withdraw the approval"),
        WORKSPACE)},
    {"log", command_log, "show a run's log, or the rules that it lacked", TAKES(
        RUN,
        {PARAMETER_SWITCH, FIELD(follow), "--follow", NULL, "go on until the run ends", "-f"},
        SWITCH(denied, "--denied", "show only what was refused"),
        SWITCH(suggest, "--suggest", "print policy lines that would allow it"),
        SWITCH(list, "--list", "list the recorded runs instead"),
        JSON)},
    {"ps", command_ps, "list the running boxes", TAKES(JSON)},
    {"stop", command_stop, "end a running box", TAKES(RUN)},
    {"allow", command_allow, "let a running box reach more", TAKES(
        SWITCH(private_too, "--private", "let the name resolve to a private range"),
        RULE, RUN)},
    {"deny", command_deny, "let a running box reach less, and cut connections", TAKES(RULE, RUN)},
    {"watch", command_watch, "show a box's connections, and answer --ask", TAKES(RUN, JSON)},
    {"diff", command_diff, "show the changes of a --review run", TAKES(
        RUN,
        SWITCH(list, "--list", "list the changed paths"),
        JSON)},
    {"apply", command_apply, "write a review's changes to the workspace", TAKES(
        RUN,
        SWITCH(force, "--force", "overwrite what the host has changed too"))},
    {"discard", command_discard, "delete a review's changes", TAKES(
        RUN,
        SWITCH(force, "--force", "even if they are partly applied"))},
    {"attest", command_attest, "make or check an in-toto statement of a run", TAKES(
        RUN,
        VALUE(verify, "--verify", "FILE", "check this statement instead of making one"),
        VALUE(key, "--key", "FILE", "the SSH key to sign with, or the one to require"),
        VALUE(log, "--log", "FILE", "read this log instead of the recorded one"),
        SWITCH(json, "--json", "no effect: a statement is always JSON"))},
    {"reset", command_reset, "delete this workspace's kept homes", TAKES(WORKSPACE)},
    {0},
};
/* clang-format on */

const struct subcommand *commands_find(const char *name)
{
    for (const struct subcommand *command = subcommands; command->name; command++)
        if (string_equal(name, command->name))
            return command;
    return NULL;
}

const struct parameter *commands_find_flag(const struct subcommand *command, const char *word)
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

const struct parameter *commands_find_operand(const struct subcommand *command, size_t index)
{
    for (const struct parameter *parameter = command->parameters; parameter->help; parameter++)
        if (!parameter->flag && (takes_the_rest(parameter) || index-- == 0))
            return parameter;
    return NULL;
}

char *commands_spelling(const struct parameter *parameter)
{
    return xasprintf("%s%s%s", parameter->flag ?: "", parameter->kind == PARAMETER_VALUE ? " " : "",
                     parameter->value ?: "");
}

char *commands_usage(const struct subcommand *command)
{
    struct text usage = {0};

    text_printf(&usage, "agentjail %s", command->name);
    for (const struct parameter *parameter = command->parameters; parameter->help; parameter++) {
        autofree char *spelling = commands_spelling(parameter);
        bool bare = parameter->kind == PARAMETER_REQUIRED || takes_the_rest(parameter);

        text_printf(&usage, bare ? " %s" : " [%s]", spelling);
    }
    return text_take(&usage);
}

static bool refuse(const struct subcommand *command, struct error what, struct error *error)
{
    autofree char *usage = commands_usage(command);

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

bool commands_parse(const struct subcommand *command, char **words, struct args *args,
                    struct error *error)
{
    const struct parameter *operand;
    bool in_flags = true;
    size_t operands = 0;

    for (; *words; words++) {
        const struct parameter *flag = in_flags ? commands_find_flag(command, *words) : NULL;
        bool is_dashed = in_flags && **words == '-';
        bool ends_flags = in_flags && string_equal(*words, "--");

        /* What follows "--" goes to the parameter that takes the rest, if there is one. */
        if (ends_flags && commands_find_operand(command, SIZE_MAX))
            operands = SIZE_MAX;
        in_flags &= !ends_flags;
        operand = commands_find_operand(command, operands);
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
