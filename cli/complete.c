/*
 * agentjail --complete WORD...
 *
 * Serves the shells' completion scripts. The words are those after "agentjail", up to the one being
 * typed. The first line printed says what belongs there: "words", "files", "folders", or
 * "command N" for a command line that starts at word N. Each further line is a candidate, with a
 * tab before any description.
 */
#include "cli/complete.h"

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

static void complete_value(const struct option_spec *option, const char *typed)
{
    const char *argument = option->argument ? option->argument : "yes|no";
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
    } else if (string_equal(option->name, "profile")) {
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
            complete_value(option, typed);
            return;
        }
    }
    if (at < last || *typed != '-') {
        printf("command %zu\n", at + 1 + (at < last && string_equal(words[at], "--")));
    } else if (strchr(typed, '=') && option_in(typed)) {
        complete_value(option_in(typed), strchr(typed, '=') + 1);
    } else {
        puts("words");
        for (const struct option_spec *option = options; option->name; option++)
            if (!(option->flags & OPTION_FOR_PROFILES))
                offer(typed, "--", option->name, option->help);
    }
}

/* A subcommand's own options are read from its usage line. */
static void complete_subcommand(const struct subcommand *command, char **words, size_t last)
{
    autofree char *previous = xasprintf("%s ", words[last - 1]);
    const char *in_usage = *previous == '-' ? strstr(command->arguments, previous) : NULL;

    if (strstr(command->arguments, "OPTION"))
        complete_run(words, 1, last);
    else if (strstr(command->arguments, "RULE"))
        complete_value(options_find("allow"), words[last]);
    else
        puts(in_usage && in_usage[strlen(previous)] != '|' ? "files" : "words");
    if (*words[last] == '-')
        offer_list(words[last], command->arguments, "-");
}

int command_complete(char **words)
{
    size_t last = 0;

    if (!*words)
        die("--complete is for the shells' completion scripts");
    while (words[last + 1])
        last++;
    for (const struct subcommand *command = subcommands; last > 0 && command->name; command++) {
        if (string_equal(*words, command->name)) {
            complete_subcommand(command, words, last);
            return 0;
        }
    }
    complete_run(words, 0, last);
    for (const struct subcommand *command = subcommands; last == 0 && command->name; command++)
        offer(*words, "", command->name, command->help);
    return 0;
}
