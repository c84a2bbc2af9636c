/* SPDX-License-Identifier: MIT */
/*
 * agentjail --complete WORD...
 *
 * Serves the shells' completion scripts. The words are those after "agentjail", up to the one being
 * typed. The first line printed says what belongs there: "words", "files", "folders", or
 * "command N" for a command line that starts at word N. Each further line is a candidate, with a
 * tab before any description.
 */
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "cli/commands.h"
#include "policy/options.h"
#include "policy/source.h"

static void offer(const char *typed, const char *lead, const char *name, const char *help)
{
    autofree char *word = xasprintf("%s%s", lead, name);
    autofree char *shown = string_escaped(word);

    if (string_after(word, typed))
        printf("%s%s%s\n", shown, help ? "\t" : "", help ? help : "");
}

/* Offers those words of `list` that start with one of `initials`, or all if that is NULL. */
static void offer_list(const char *typed, const char *list, const char *initials)
{
    autofree char *copy = xstrdup(list);

    for (char *rest = copy, *word; (word = strsep(&rest, "|, []"));)
        if (*word && (!initials || strchr(initials, *word)) && !string_equal(word, "--"))
            offer(typed, "", word, NULL);
}

/* `argument` is the value's name in the usage, such as FILE, or its choices. */
static void complete_value(const char *name, const char *argument, const char *typed)
{
    bool takes_file = strstr(argument, "FILE") || string_equal(argument, "PATH");
    bool has_choices = strchr(argument, '|');
    autofree char *names = NULL;

    if (takes_file && (!has_choices || strpbrk(typed, "./~"))) {
        puts("files");
        return;
    }
    puts(string_equal(argument, "DIR") ? "folders" : "words");
    if (has_choices) {
        offer_list(typed, argument, "abcdefghijklmnopqrstuvwxyz");
    } else if (string_equal(argument, "RULE")) {
        names = source_list("presets", "profiles/presets", "@");
        offer_list(typed, names, NULL);
    } else if (string_equal(name, "profile")) {
        names = source_list("profiles", "profiles", "");
        offer_list(typed, names, NULL);
        offer(typed, "", "none", NULL);
    }
}

static const struct option_spec *option_in(const char *word)
{
    const char *rest = string_after(word, "--");
    autofree char *name = rest ? xstrndup(rest, strcspn(rest, "=")) : NULL;

    return name ? options_find(name) : NULL;
}

/* For the options and the command of a run, which start at words[at]. */
static void complete_run(char **words, size_t at, size_t last)
{
    const char *typed = words[last];

    for (; at < last && *words[at] == '-' && !string_equal(words[at], "--"); at++) {
        const struct option_spec *option = option_in(words[at]);

        if (option && option->argument && !strchr(words[at], '=') && ++at == last) {
            complete_value(option->name, option->argument, typed);
            return;
        }
    }
    if (at < last || *typed != '-') {
        printf("command %zu\n", at + 1 + (at < last && string_equal(words[at], "--")));
    } else if (strchr(typed, '=') && option_in(typed)) {
        const struct option_spec *option = option_in(typed);

        complete_value(option->name, option->argument ?: "yes|no", strchr(typed, '=') + 1);
    } else {
        puts("words");
        for (const struct option_spec *option = options; option->name; option++)
            if (!(option->flags & OPTION_FOR_PROFILES))
                offer(typed, "--", option->name, option->help);
    }
}

static void complete_subcommand(const struct subcommand *command, char **words, size_t last)
{
    const struct parameter *flag = NULL;
    const char *typed = words[last];
    size_t operands = 0;

    for (size_t at = 1; at <= last; at++) {
        const char *equals = strchr(words[at], '=');

        if (at < last && string_equal(words[at], "--") && command->run == command_exec_in_box) {
            complete_run(words, at, last);
            return;
        }
        flag = parser_find_flag(command, words[at]);
        if (flag && flag->value && (equals ? at == last : ++at == last)) {
            complete_value(flag->flag, flag->value, equals ? equals + 1 : typed);
            return;
        }
        operands += at < last && !flag && *words[at] != '-';
    }
    const struct parameter *operand = parser_find_operand(command, operands);
    if (operand && operand->kind == PARAMETER_RUN_OPTIONS)
        complete_run(words, 1, last);
    else
        complete_value("", operand && *typed != '-' ? operand->value : "", typed);
    for (flag = command->parameters; *typed == '-' && flag->help; flag++)
        if (flag->flag)
            offer(typed, "", flag->flag, flag->help);
}

int command_complete(char **words)
{
    size_t last = 0;

    if (!*words)
        die("--complete is for the shells' completion scripts");
    while (words[last + 1])
        last++;
    if (last > 0 && commands_find(*words)) {
        complete_subcommand(commands_find(*words), words, last);
        return 0;
    }
    complete_run(words, 0, last);
    for (const struct subcommand *command = subcommands; last == 0 && command->name; command++)
        offer(*words, "", command->name, command->help);
    return 0;
}
