/* SPDX-License-Identifier: MIT */
/* agentjail --help */
#include <stdio.h>

#include "cli/commands.h"
#include "policy/options.h"

enum {
    NAME_WIDTH = 27,
};

static void print_row(const char *lead, const char *name, const char *argument, const char *help)
{
    int width = printf("  %s%s %s", lead, name, argument ? argument : "");

    if (width >= NAME_WIDTH)
        printf("\n%*s%s\n", NAME_WIDTH, "", help);
    else
        printf("%*s%s\n", NAME_WIDTH - width, "", help);
}

static void print_options(const char *title, unsigned flags)
{
    printf("\n%s:\n", title);
    for (const struct option_spec *option = options; option->name; option++)
        if ((option->flags & (OPTION_COMMON | OPTION_FOR_PROFILES)) == flags)
            print_row("--", option->name, option->argument, option->help);
}

static void print_subcommand(const struct subcommand *command)
{
    autofree char *usage = parser_usage(command);

    printf("Usage: %s\n  %s\n\n", usage, command->help);
    for (const struct parameter *parameter = command->parameters; parameter->help; parameter++) {
        autofree char *spelling = parser_spelling(parameter);
        autofree char *lead =
            parameter->short_flag ? xasprintf("%s, ", parameter->short_flag) : NULL;

        print_row(lead ?: "", spelling, NULL, parameter->help);
    }
}

void command_help(const struct subcommand *command)
{
    if (command) {
        print_subcommand(command);
        return;
    }
    puts("Usage: agentjail [OPTION]... [--] COMMAND [ARG]...\n"
         "       agentjail SUBCOMMAND [ARG]...\n"
         "Runs COMMAND in a box: it can write only the project, sees none of your home,\n"
         "cannot change agent or git configuration, and reaches only the hosts you allow.\n"
         "\n"
         "  agentjail --allow @npm -- npm ci\n"
         "  agentjail --allow github.com:22,443 --ro ~/notes -- make test");
    print_options("Common options", OPTION_COMMON);
    print_options("More options", 0);
    puts("\nSubcommands (each takes --help):");
    for (command = subcommands; command->name; command++)
        print_row("", command->name, NULL, command->help);
    puts("\nThe manual: agentjail(1), agentjail.conf(5), agentjail-security(7).");
}
